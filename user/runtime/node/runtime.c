/*
 * Node, whose frames we read from V8's own structures, with no flag. docs/node.md has the whole
 * story.
 *
 *	bpf/runtime/node.h	says which function each frame belongs to, at the event
 *	unwind.c		steps over V8's frames in the copied stack
 *	names.c			gives each its functions and lines
 *	activity.c		recognises collection and an idle event loop
 *
 * Those use functions.c, script.c, code.c and builtins.c, which read the live process through
 * heap.c. Any other V8, such as Deno's, Electron's or an unknown Node's, is left to its perf map
 * (labels.c).
 */
#include <sys/random.h>

#include "elf/exported.h"
#include "elf/symbols.h"
#include "proc/memory.h"
#include "runtime/node/activity.h"
#include "runtime/node/labels.h"
#include "runtime/node/names.h"
#include "runtime/node/unwind.h"

static uint32_t read_exported_number(const struct runtime_file *file, const char *symbol)
{
	uint32_t number;

	runtime_file_read(file, object_exported(file->object, symbol, NULL), &number,
			  sizeof(number));
	return number;
}

static bool node_recognise(struct runtime_file *file)
{
	if (!object_exported(file->object, "node_module_register", NULL) ||
	    !object_exported(file->object, "_ZN2v82V810GetVersionEv", NULL))
		return false;
	uint32_t major = read_exported_number(file, "_ZN2v88internal7Version6major_E");
	uint32_t minor = read_exported_number(file, "_ZN2v88internal7Version6minor_E");
	const struct v8_layout *layout = v8_layout_of_version(major, minor);

	if (major)
		snprintf(file->version, sizeof(file->version), "with V8 %u.%u", major, minor);
	if (!layout)
		return true;
	struct node_file *node = file->state = xcalloc(1, sizeof(*node));

	node->layout = *layout;
	file->is_readable = v8_layout_amend(&node->layout, file->object);
	if (file->is_readable)
		node->builtin_names_vaddr = v8_builtin_names_vaddr(file->object);
	return true;
}

static int read_process(void *context, uint64_t address, void *out, size_t size)
{
	const struct node_process *node = context;
	int error = memory_read(node->tid, address, out, size);

	/* A worker's thread may have ended since its event. */
	return error == -ESRCH && node->tid != node->pid ?
		       memory_read(node->pid, address, out, size) :
		       error;
}

static int node_attach(struct runtime_process *process)
{
	const struct node_file *file = process->file->state;
	struct node_process *node = process->state = xcalloc(1, sizeof(*node));

	node->heap = (struct v8_heap){ &file->layout, read_process, node };
	node->pid = process->process->pid;
	if (file->builtin_names_vaddr)
		node->builtins.names_address = file->builtin_names_vaddr + process->bias;
	/* The first stack needs these, and loading them takes a fifth of a second. If that began
	 * only then, a short script would be over, and its functions could no longer be read. */
	object_symbols(process->file->object);
	return 0;
}

static void node_detach(struct runtime_process *process)
{
	struct node_process *node = process->state;

	if (!node)
		return;
	v8_codes_clear(&node->codes);
	v8_functions_clear(&node->functions);
	v8_builtins_free(&node->builtins);
	vec_free(&node->claims);
	free(node->layouts);
	free(node->spare_name);
	free(node);
}

static void node_configure(const struct runtime_process *process, void *settings)
{
	const struct node_file *file = process->file->state;
	struct node_settings *node = settings;

	node->layout = file->layout.reader;
	/* With a salt that it knew, one target could choose the names of another's frames. */
	if (getrandom(&node->salt, sizeof(node->salt), GRND_INSECURE) < 0)
		node->salt = now_ns();
}

static bool node_reads_command(const char *program, const object_vec *files)
{
	vec_each(files, object) {
		const runtime_file_vec *held = runtime_files_of(*object);

		vec_each(held, file)
			if (file->runtime->recognise == node_recognise && file->is_readable)
				return true;
	}
	return false;
}

static const struct runtime_jit node_jit = {
	.remedy = "start node with --perf-basic-prof --interpreted-frames-native-stack",
	.variable = { "NODE_OPTIONS", "--perf-basic-prof --interpreted-frames-native-stack",
		      "perf-" },
	.reads_command = node_reads_command,
	.read_label = v8_read_label,
};

static const struct runtime_stacks node_stacks = {
	.unwind_frame = node_unwind_frame,
	.needs_no_rule = node_needs_no_rule,
	.name_frame = node_name_frame,
	.is_plumbing = node_is_plumbing,
	.activity = node_activity,
};

static const struct runtime_reader node_reader = {
	.number = NODE_READER,
	.configure = node_configure,
};

const struct runtime runtime_node = {
	.name = "Node",
	.language = "javascript",
	.frame_runtime = "v8js",
	.file_glob = "@(node|nodejs|libnode.so*)",
	.recognise = node_recognise,
	.attach = node_attach,
	.detach = node_detach,
	.stacks = &node_stacks,
	.reader = &node_reader,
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
