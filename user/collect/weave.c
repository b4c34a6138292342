#include "collect/weave.h"

#include "runtime/codes.h"

/* How far one strand has been woven in. */
struct progress {
	const struct strand *strand;
	const struct runtime_stacks *operations;
	size_t next; /* of its script frames */
	const char *activity; /* until that has been added */
	bool has_frames, folds_plumbing;
};

struct weaver {
	const struct event *event;
	const struct stack_capture *capture;
	struct batch *batch;
	u32_vec *ids;
	struct progress strands[INSTANCES_PER_PROCESS];
	named_frame_vec names;
	const char *cut_reason;
};

static void add_named(struct weaver *weaver, const struct progress *progress, enum frame_kind kind,
		      const struct named_frame *named)
{
	const struct runtime_file *file = progress->strand->stack.process->file;
	struct report *report = weaver->batch->report;
	struct frame frame = {
		.kind = kind,
		.flags = (named->is_inlined ? FRAME_INLINED : 0) |
			 (named->is_plumbing ? FRAME_PLUMBING : 0),
		.language = report_add_string(report, file->runtime->language),
		.runtime = report_add_string(report, file->runtime->frame_runtime),
		.function = report_add_string(report, named->function),
		.module = report_add_string(
			report, named->file && *named->file ? named->file : file->object->path),
		.file = report_add_string(report, named->file),
		.line = named->line,
	};

	vec_push(weaver->ids, batch_add_frame(weaver->batch, &frame));
}

static void add_activity(struct weaver *weaver, struct progress *progress)
{
	if (progress->activity)
		add_named(weaver, progress,
			  progress->strand->depths.count ? FRAME_INTERPRETED : FRAME_JIT,
			  &(struct named_frame){ .function = take(progress->activity) });
}

static void add_script_frame(struct weaver *weaver, struct progress *progress)
{
	const struct runtime_stack *stack = &progress->strand->stack;
	const struct script_frame *frame = &stack->frames[progress->next++];
	const struct runtime_reader *reader = stack->process->runtime->reader;
	struct memo_key key = { .identity = { frame->key, frame->position } };
	size_t first = weaver->ids->count;

	if (!frame->key || batch_recall(weaver->batch, &key, weaver->ids))
		return;
	const struct script_code *code = codes_find(stack->codes, frame->key);

	if (!code || (code->name && !*code->name)) {
		weaver->cut_reason = CUT_RUNTIME_FRAMES;
		return;
	}
	bool has_line = reader->line_at && !(frame->flags & SCRIPT_IS_NATIVE);

	if (code->name)
		add_named(weaver, progress, FRAME_INTERPRETED,
			  &(struct named_frame){
				  .function = code->name,
				  .file = code->file,
				  .line = has_line ? reader->line_at(stack->process->file, code,
								     frame->position) :
						     0 });
	batch_remember(weaver->batch, &key, weaver->ids, first);
}

/* Returns false if its runtime cannot tell what it is. */
static bool add_claimed_frame(struct weaver *weaver, struct progress *progress,
			      const struct unwound_frame *frame)
{
	struct memo_key key = { .owner = progress->strand->instance->serial };
	bool has_identity = frame->identity[0] || frame->identity[1] || frame->identity[2];

	add_activity(weaver, progress);
	memcpy(key.identity, frame->identity, sizeof(key.identity));
	if (has_identity && batch_recall(weaver->batch, &key, weaver->ids))
		return true;
	size_t first = weaver->ids->count;

	weaver->names.count = 0;
	bool is_named = progress->operations->name_frame(frame->owner, frame, &weaver->names);

	if (!is_named)
		weaver->cut_reason = CUT_RUNTIME_FRAMES;
	vec_each(&weaver->names, named)
		add_named(weaver, progress, FRAME_JIT, named);
	if (has_identity && is_named)
		batch_remember(weaver->batch, &key, weaver->ids, first);
	return is_named || weaver->names.count;
}

static bool is_plumbing_of(const struct progress *progress, const struct unwound_frame *frame)
{
	const struct runtime_stack *stack = &progress->strand->stack;

	if (!progress->folds_plumbing)
		return false;
	return progress->operations->is_plumbing ? progress->operations->is_plumbing(stack, frame) :
						   runtime_owns_code(stack->process->file, frame);
}

static void add_native_frame(struct weaver *weaver, const struct unwound_frame *frame)
{
	bool is_plumbing = false;

	for (size_t i = 0; i < weaver->capture->strand_count; i++) {
		struct progress *progress = &weaver->strands[i];

		if (frame->owner == &progress->strand->stack &&
		    add_claimed_frame(weaver, progress, frame))
			return;
		if (!is_plumbing_of(progress, frame))
			continue;
		is_plumbing = true;
		/* On a thread of the runtime's own, the activity stands for its machinery. */
		if (!progress->has_frames)
			add_activity(weaver, progress);
	}
	struct place place = place_of(frame, weaver->capture->process, weaver->event->time_ns);

	vec_push(weaver->ids,
		 batch_add_place(weaver->batch, &place, vec_last(weaver->capture->frames) - frame,
				 is_plumbing));
}

static struct progress begin_strand(const struct stack_capture *capture,
				    const struct strand *strand)
{
	const struct runtime_stack *stack = &strand->stack;
	struct progress progress = { .strand = strand,
				     .operations = runtime_stack_operations(stack) };

	for (size_t i = 0; i < strand->depths.count && !progress.has_frames; i++)
		progress.has_frames = stack->frames[i].key;
	for (size_t i = 0; i < stack->native->count && progress.operations->name_frame; i++)
		progress.has_frames |= stack->native->items[i].owner == stack;
	if (progress.operations->activity)
		progress.activity = progress.operations->activity(
			stack, capture->waits_in == strand ? &capture->wait : NULL);
	progress.folds_plumbing = progress.has_frames || progress.activity;
	return progress;
}

/* Adds the script frames that have this many native frames inside them. */
static void add_script_frames(struct weaver *weaver, struct progress *progress, size_t depth)
{
	const u32_vec *depths = &progress->strand->depths;

	while (progress->next < depths->count && depths->items[progress->next] <= depth) {
		add_activity(weaver, progress);
		add_script_frame(weaver, progress);
	}
}

void weave_read_names(const struct stack_capture *capture)
{
	named_frame_vec names = { 0 };

	vec_each(capture->frames, frame) {
		names.count = 0;
		if (frame->owner)
			runtime_stack_operations(frame->owner)
				->name_frame(frame->owner, frame, &names);
	}
	vec_free(&names);
}

const char *weave(const struct event *event, const struct stack_capture *capture,
		  struct batch *batch, u32_vec *ids)
{
	struct weaver weaver = { .event = event, .capture = capture, .batch = batch, .ids = ids };

	for (size_t i = 0; i < capture->strand_count; i++) {
		weaver.strands[i] = begin_strand(capture, &capture->strands[i]);
		weaver.cut_reason = weaver.cut_reason ?: capture->strands[i].cut_reason;
	}
	for (size_t depth = 0; depth <= capture->frames->count; depth++) {
		for (size_t i = 0; i < capture->strand_count; i++)
			add_script_frames(&weaver, &weaver.strands[i], depth);
		if (depth >= capture->hidden_count && depth < capture->frames->count)
			add_native_frame(&weaver, &capture->frames->items[depth]);
	}
	vec_free(&weaver.names);
	return weaver.cut_reason;
}
