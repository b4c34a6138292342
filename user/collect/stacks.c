#include "collect/stacks.h"

#include "base/log.h"
#include "collect/weave.h"
#include "wait/futex.h"

struct stacks {
	struct unwinder *unwinder;
	unwound_vec unwound;
	u32_vec places;
	struct scripts *scripts;
};

struct stacks *stacks_new(void)
{
	struct stacks *stacks = xcalloc(1, sizeof(*stacks));

	stacks->unwinder = unwinder_new();
	stacks->scripts = scripts_new();
	return stacks;
}

void stacks_free(struct stacks *stacks)
{
	if (!stacks)
		return;
	unwinder_free(stacks->unwinder);
	scripts_free(stacks->scripts);
	vec_free(&stacks->unwound);
	vec_free(&stacks->places);

	free(stacks);
}

bool stack_capture_read(struct cursor *record, struct stack_capture *capture)
{
	struct stack_record *stack = &capture->record;

	*capture = (struct stack_capture){ 0 };
	cursor_copy(record, stack, sizeof(*stack));
	capture->kernel_frames = cursor_split(record, stack->kernel_frame_room * sizeof(uint64_t));
	for (size_t i = 0; i < ARRAY_SIZE(stack->pieces); i++) {
		struct cursor piece = cursor_split(record, stack->pieces[i].size);

		capture->memory.pieces[i] =
			(struct stack_piece){ stack->pieces[i].address, cursor_left(&piece),
					      piece.start };
	}
	return !record->failed;
}

static enum unwind_end unwind_user(struct stacks *stacks, struct tracker *tracker,
				   const struct event *event, const struct stack_capture *capture)
{
	const struct stack_record *stack = &capture->record;
	struct process *process = capture->process;
	const struct interpreter_file *file = capture->script.file;
	struct unwind_input input = {
		.process = process,
		.time_ns = event->time_ns,
		.registers.known = (1U << REG_COUNT) - 1,
		.memory = capture->memory,
		.first_sp = stack->first_sp,
		.next_code = { stack->next_code, sizeof(stack->next_code), 0 },
		.jit_caller = file && file->runtime->has_jit ? file->object : NULL,
		.is_clipped = stack->flags & STACK_CLIPPED,
		.has_holes = stack->flags & STACK_HAS_HOLES,
	};

	memcpy(input.registers.values, stack->registers, sizeof(stack->registers));
	enum unwind_end end = unwind(stacks->unwinder, &input, &stacks->unwound);

	if (end && (stack->flags & STACK_IN_EXEC) && process->born_ns &&
	    stacks->unwound.count == 1) {
		stacks->unwound.count = 0;
		return UNWIND_COMPLETE;
	}
	/* It has called nothing yet; glibc leaves the code that it starts in without rules. */
	if (end && (stack->flags & STACK_NEW_THREAD) && stacks->unwound.count == 1)
		end = UNWIND_COMPLETE;
	/* mremap moves code without a record. */
	if (end == UNWIND_UNMAPPED && tracker_reread(tracker, process))
		end = unwind(stacks->unwinder, &input, &stacks->unwound);
	if (end && log_is_verbose()) {
		const struct unwound_frame *last = vec_last(&stacks->unwound);

		log_info("a stack of thread %u ends after %zu frames at %s %#lx: %s", event->tid,
			 stacks->unwound.count,
			 last->mapping && last->mapping->object ? last->mapping->object->path :
								  "address",
			 last->elf_vaddr ?: last->address, unwind_end_name(end));
	}
	return end && (stack->flags & STACK_32_BIT) ? UNWIND_32_BIT : end;
}

void stacks_unwind(struct stacks *stacks, struct tracker *tracker, const struct event *event,
		   struct stack_capture *capture)
{
	stacks->unwound.count = 0;
	capture->frames = &stacks->unwound;
	if (capture->record.flags & STACK_NO_USER)
		return;
	capture->process = tracker_find(tracker, (pid_t)event->pid, event->time_ns);
	capture->script = scripts_find(stacks->scripts, capture->process, event);
	capture->end = unwind_user(stacks, tracker, event, capture);
	const struct interpreter_file *file = capture->script.file;

	if (file && !capture->script.count)
		scripts_count_bare(stacks->scripts, capture->process, capture->frames);
	uint64_t futex_address =
		file && capture->script.count ? futex_slept_on(&capture->record) : 0;

	capture->waits_for_interpreter =
		futex_address && file->runtime->waits_for_lock(file, &capture->script.walk,
							       capture->frames, futex_address);
}

void stacks_add(struct stacks *stacks, const struct event *event,
		const struct stack_capture *capture, struct batch *batch, struct row_id *id)
{

	struct cursor kernel_frames = capture->kernel_frames;

	stacks->places.count = 0;
	for (size_t i = 0; i < capture->record.kernel_frame_count; i++) {
		struct place place = { .kind = PLACE_KERNEL,
				       .address = cursor_u64(&kernel_frames) - (i > 0) };

		vec_push(&stacks->places, batch_add_place(batch, &place, false));
	}
	const char *cut_reason = weave(stacks->scripts, event, capture, batch, &stacks->places) ?:
					 unwind_end_name(capture->end);
	if (capture->record.kernel_frame_count >= KERNEL_MAX_FRAMES || !stacks->places.count)
		cut_reason = "kernel_stack";
	batch->stack_bytes += capture->memory.pieces[0].size + capture->memory.pieces[1].size;
	id->flags |= ROW_HAS_STACK;
	id->stack = report_add_stack(batch->report, &stacks->places);
	id->cut_reason = report_add_string(batch->report, cut_reason);
}

void stacks_receive(struct stacks *stacks, struct tracker *tracker, const struct event *event,
		    struct cursor *record)
{
	scripts_receive(stacks->scripts, tracker_find(tracker, (pid_t)event->pid, event->time_ns),
			event, record);
}

int stacks_share(struct stacks *stacks, struct bpf_object *object)
{
	return scripts_share(stacks->scripts, object);
}

void stacks_mapped(struct stacks *stacks, struct process *process, const struct mapping *mapping)
{
	scripts_mapped(stacks->scripts, process, mapping);
}

void stacks_forget(struct stacks *stacks, struct process *process)
{
	scripts_forget(stacks->scripts, process);
}

void stacks_tick(struct stacks *stacks)
{
	scripts_tick(stacks->scripts);
}

void stacks_add_health(const struct stacks *stacks, struct report *report)
{
	scripts_add_health(stacks->scripts, report);
}
