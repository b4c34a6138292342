/* Wasmtime, which can write a perf map. */
#include "runtime/jit.h"

const struct runtime runtime_wasmtime = {
	.name = "Wasmtime",
	.file_glob = "wasmtime",
	.jit = &(const struct runtime_jit){ .remedy = "start wasmtime with --profile=perfmap" },
};
