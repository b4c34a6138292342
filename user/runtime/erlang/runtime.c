/* Erlang's BEAM. It can write a perf map, and runs each process on a stack of its own. */
#include "elf/exported.h"
#include "runtime/erlang/settings.h"
#include "runtime/jit.h"
#include "runtime/stacks.h"
#include "unwind/step.h"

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

#ifdef ARCH_IS_X86_64

#define FRAME_POINTER_REMEDY "start erl with +JPperf map"

#else

#define FRAME_POINTER_REMEDY "Erlang keeps none on arm64, so only its innermost function is shown"

/*
 * Only the helpers that Erlang functions call have frame records. In a function itself, the frame
 * pointer is still the scheduler's, and following it would leave out all the Erlang callers.
 */
static enum step_result erlang_unwind_frame(const struct runtime_stack *stack,
					    struct unwinder *unwinder, struct position *callee,
					    struct position *caller)
{
	struct frame_layout layout = arch.usual_frame(NULL);
	struct rule rule = rule_from_layout(&layout);

	if (step_by_rule(unwinder, &rule, *callee, callee->frame.sp, caller) &&
	    caller->frame.mapping->kind == MAPPING_GENERATED)
		return STEP_TAKEN;
	callee->registers.known &= ~REGISTER_BIT(REG_FP);
	return STEP_DECLINED;
}

static const struct runtime_stacks erlang_stacks = { .unwind_frame = erlang_unwind_frame,
						     .steps_only_generated_code = true };

#endif

static const struct runtime_jit erlang_jit = {
	.remedy = "start erl with +JPperf map",
	.frame_pointer_remedy = FRAME_POINTER_REMEDY,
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
#ifdef ARCH_IS_X86_64
	.reader = &(const struct runtime_reader){ .number = ERLANG_READER },
#else
	.stacks = &erlang_stacks,
#endif
	.jit = &erlang_jit,
};
