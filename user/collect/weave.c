#include "collect/weave.h"

#include "collect/splice.h"

struct weaver {
	const struct scripts *scripts;
	const struct event *event;
	const struct stack_capture *capture;
	struct batch *batch;
	u32_vec *ids;
	size_t native_count; /* added so far */
	bool has_script, has_gap;
};

static void add_native_up_to(struct weaver *weaver, size_t end)
{
	const struct stack_capture *capture = weaver->capture;

	for (; weaver->native_count < end; weaver->native_count++) {
		const struct unwound_frame *frame = &capture->frames->items[weaver->native_count];
		struct place place = place_of(frame, capture->process, weaver->event->time_ns);
		/* Its JIT's code stands for the same functions as its frames do. */
		bool is_plumbing =
			weaver->has_script &&
			(interpreter_file_is_plumbing(capture->script.file, frame) ||
			 (place.kind == PLACE_JIT && capture->script.file->runtime->has_jit));

		vec_push(weaver->ids, batch_add_place(weaver->batch, &place, is_plumbing));
	}
}

static void add_named(struct weaver *weaver, const char *name, const char *path, uint32_t line)
{
	const struct interpreter_file *file = weaver->capture->script.file;
	struct report *report = weaver->batch->report;
	struct frame frame = { .kind = FRAME_INTERPRETED,
			       .language = report_add_string(report, file->runtime->language),
			       .runtime = report_add_string(report, file->runtime->frame_runtime),
			       .function = report_add_string(report, name),
			       .module = report_add_string(
				       report, path && *path ? path : file->object->path),
			       .file = report_add_string(report, path),
			       .line = line };

	vec_push(weaver->ids, batch_add_frame(weaver->batch, &frame));
}

static void add_script_frame(struct weaver *weaver, const struct script_frame *frame)
{
	const struct interpreter_file *file = weaver->capture->script.file;
	const struct script_code *code =
		frame->key ? scripts_code(weaver->scripts, frame->key) : NULL;

	/* Python's own frame around __init__ has that as its file too. */
	if (code && *code->name &&
	    !(streq(code->name, "__init__") && streq(code->file, "__init__")))
		add_named(weaver, code->name, code->file,
			  frame->flags & SCRIPT_IS_NATIVE ?
				  0 :
				  file->runtime->line_at(file, code, frame->position));
	else
		weaver->has_gap |= frame->key && !(code && *code->name);
}

static void add_activity(struct weaver *weaver)
{
	const struct stack_capture *capture = weaver->capture;

	if (capture->waits_for_interpreter)
		add_named(weaver, capture->script.file->runtime->lock_label, NULL, 0);
	else if (capture->script.walk.flags & SCRIPT_COLLECTS)
		add_named(weaver, "[garbage collection]", NULL, 0);
}

static const char *add_both(struct weaver *weaver)
{
	const struct script_stack *script = &weaver->capture->script;
	const unwound_vec *native = weaver->capture->frames;
	struct mixed_stack stack = { native, weaver->capture->end == UNWIND_COMPLETE,
				     script->frames, script->count, script->bias };
	AUTO_FREE bool *is_loop = xcalloc(native->count + 1, sizeof(*is_loop));
	AUTO_FREE uint32_t *depths = xcalloc(script->count + 1, sizeof(*depths));
	size_t loop_count = 0;

	script->file->runtime->find_loops(script->file, &stack, is_loop);
	for (size_t i = 0; i < native->count; i++)
		loop_count += is_loop[i];
	for (size_t i = 0; i < script->count; i++)
		weaver->has_script |= script->frames[i].key != 0;
	/* The first loop can be on its way in or out. */
	if (!weaver->has_script)
		return loop_count > 1 ? "interpreter_frames" : NULL;
	splice_frames(script->file, &stack, is_loop, depths);
	for (size_t i = 0; i < script->count; i++) {
		add_native_up_to(weaver, depths[i]);
		if (!i)
			add_activity(weaver);
		add_script_frame(weaver, &script->frames[i]);
	}
	if (script->walk.flags & SCRIPT_TOO_DEEP)
		return "frame_limit";
	return weaver->has_gap || (script->walk.flags & (SCRIPT_ENDS | SCRIPT_HAS_GAP)) !=
					  SCRIPT_ENDS ?
		       "interpreter_frames" :
		       NULL;
}

const char *weave(const struct scripts *scripts, const struct event *event,
		  const struct stack_capture *capture, struct batch *batch, u32_vec *ids)
{
	struct weaver weaver = {
		.scripts = scripts, .event = event, .capture = capture, .batch = batch, .ids = ids
	};
	const char *cut_reason = capture->script.file ? add_both(&weaver) : NULL;

	add_native_up_to(&weaver, capture->frames->count);
	return cut_reason;
}
