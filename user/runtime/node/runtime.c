/* Node, and Deno, which has the same engine. */
#include "runtime/node/labels.h"

static const struct runtime_jit node_jit = {
	.remedy = "start node with --perf-basic-prof --interpreted-frames-native-stack",
	.variable = { "NODE_OPTIONS", "--perf-basic-prof --interpreted-frames-native-stack",
		      "perf-" },
	.read_label = v8_read_label,
};

const struct runtime runtime_node = {
	.name = "Node",
	.language = "javascript",
	.frame_runtime = "v8js",
	.file_glob = "@(node|nodejs|libnode.so*)",
	.jit = &node_jit,
};

const struct runtime runtime_deno = {
	.name = "Deno",
	.language = "javascript",
	.frame_runtime = "v8js",
	.file_glob = "deno",
	.jit =
		&(const struct runtime_jit){
			.remedy = "start deno with --v8-flags=--perf-basic-prof" },
};
