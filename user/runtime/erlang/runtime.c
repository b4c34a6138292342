/* Erlang's BEAM. It can write a perf map, and runs each process on a stack of its own. */
#include "elf/exported.h"
#include "runtime/erlang/settings.h"
#include "runtime/jit.h"
#include "runtime/stacks.h"

#define HEADER_SUFFIX "-CodeInfoPrologue"

/* The emulator exports the functions that native extensions call. */
static bool erlang_recognise(struct runtime_file *file)
{
	file->is_readable = true;
	return file->is_alone || object_exported(file->object, "enif_self", NULL);
}

/* A label is $MODULE:FUNCTION/ARITY. The header before a function has one too, with a suffix. */
static bool read_label(const char *text, struct jit_label *label)
{
	bool is_marked = *text == '$' && strchr(text, ':');
	bool is_header = has_suffix(text, HEADER_SUFFIX);

	if (!is_marked && !is_header)
		return false;
	label->function =
		xstrndup(text + is_marked,
			 strlen(text + is_marked) - (is_header ? strlen(HEADER_SUFFIX) : 0));
	return true;
}

static const struct runtime_jit erlang_jit = {
	.remedy = "start erl with +JPperf map",
	.frame_pointer_remedy = "start erl with +JPperf map",
	.first_frames = { "erts_beamasm:normal_exit/0", "global::process_main" },
	.variable = { "ERL_AFLAGS", "+JPperf map", "+JPperf" },
	.read_label = read_label,
};

const struct runtime runtime_erlang = {
	.name = "Erlang",
	.file_glob = "beam.smp",
	.recognise = erlang_recognise,
	.unseen_waits =
		"an Erlang process that waits for a message has no thread, and is not shown; "
		"erlang:process_info/2 describes it",
	.reader = &(const struct runtime_reader){ .number = ERLANG_READER },
	.jit = &erlang_jit,
};
