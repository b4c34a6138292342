#include "trace/stacks.h"

#include "base/log.h"
#include "unwind/unwind.h"

/* Code that replaces other code can get the wrong name for as long as we do not look. */
#define LIVELY_REFRESH_NS (10 * NS_PER_MS)

struct stacks {
	struct unwinder *unwinder;
	unwound_vec unwound;
	u32_vec places;
	VEC(struct process *) watched;
	uint64_t past_bad_lines;
};

struct stacks *stacks_new(void)
{
	struct stacks *stacks = xcalloc(1, sizeof(*stacks));

	stacks->unwinder = unwinder_new();
	return stacks;
}

void stacks_free(struct stacks *stacks)
{
	if (!stacks)
		return;
	unwinder_free(stacks->unwinder);
	vec_free(&stacks->unwound);
	vec_free(&stacks->places);
	vec_free(&stacks->watched);
	free(stacks);
}

void stacks_watch(struct stacks *stacks, struct process *process)
{
	if (process->jit)
		return;
	process->jit = jit_space_new(process);
	jit_space_refresh(process->jit, process);
	vec_push(&stacks->watched, process);
}

void stacks_unwatch(struct stacks *stacks, struct process *process)
{
	if (!process->jit)
		return;
	for (size_t i = stacks->watched.count; i--;)
		if (stacks->watched.items[i] == process)
			vec_remove(&stacks->watched, i);
	stacks->past_bad_lines += jit_space_bad_lines(process->jit);
	jit_space_unref(take(process->jit));
}

uint64_t stacks_refresh_names(struct stacks *stacks)
{
	uint64_t delay_ns = UINT64_MAX;

	vec_each(&stacks->watched, process) {
		if (jit_space_refresh((*process)->jit, *process))
			delay_ns = 0;
		else if (jit_space_is_lively((*process)->jit))
			delay_ns = MIN(delay_ns, LIVELY_REFRESH_NS);
	}
	return delay_ns;
}

uint64_t stacks_bad_map_lines(const struct stacks *stacks)
{
	uint64_t count = stacks->past_bad_lines;

	vec_each(&stacks->watched, process)
		count += jit_space_bad_lines((*process)->jit);
	return count;
}

static struct place place_of(const struct unwound_frame *frame, const struct process *process,
			     uint64_t time_ns)
{
	const struct mapping *mapping = frame->mapping;

	if (!mapping)
		return (struct place){ .kind = PLACE_UNKNOWN,
				       .name = "[unmapped]",
				       .address = frame->address };
	if (mapping->kind == MAPPING_FILE)
		return (struct place){ .kind = PLACE_FILE,
				       .object = mapping->object,
				       .address = frame->elf_vaddr,
				       .function_vaddr = frame->function_vaddr };
	if (mapping->kind == MAPPING_LOST_FILE)
		return (struct place){ .kind = PLACE_UNKNOWN,
				       .name = mapping->lost_path,
				       .address = frame->address - mapping->start +
						  mapping->file_offset };
	const char *name = jit_space_find(process->jit, frame->address, time_ns);

	return (struct place){ .kind = PLACE_JIT,
			       .jit = process->jit,
			       .name = name,
			       .address = name ? 0 : frame->address };
}

static enum unwind_end add_user_places(struct stacks *stacks, struct tracker *tracker,
				       const struct event *event, const struct stack_record *stack,
				       struct cursor *bytes, struct batch *batch)
{
	struct process *process = tracker_find(tracker, (pid_t)event->pid, event->time_ns);
	struct unwind_input input = {
		.process = process,
		.time_ns = event->time_ns,
		.registers.known = (1U << REG_COUNT) - 1,
		.first_sp = stack->first_sp,
		.next_code = { stack->next_code, sizeof(stack->next_code), 0 },
		.is_clipped = stack->flags & STACK_CLIPPED,
		.has_holes = stack->flags & STACK_HAS_HOLES,
	};

	memcpy(input.registers.values, stack->registers, sizeof(stack->registers));
	for (size_t i = 0; i < ARRAY_SIZE(stack->pieces); i++) {
		struct cursor piece = cursor_split(bytes, stack->pieces[i].size);

		input.memory.pieces[i] = (struct stack_piece){ stack->pieces[i].address,
							       cursor_left(&piece), piece.start };
		batch->stack_bytes += cursor_left(&piece);
	}
	enum unwind_end end = unwind(stacks->unwinder, &input, &stacks->unwound);

	if (end && (stack->flags & STACK_IN_EXEC) && process->born_ns && stacks->unwound.count == 1)
		return UNWIND_COMPLETE;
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
	vec_each(&stacks->unwound, frame) {
		struct place place = place_of(frame, process, event->time_ns);

		vec_push(&stacks->places, batch_add_place(batch, &place));
	}
	return end && (stack->flags & STACK_32_BIT) ? UNWIND_32_BIT : end;
}

void stacks_add(struct stacks *stacks, struct tracker *tracker, const struct event *event,
		struct cursor *record, struct batch *batch, struct row_id *id)
{
	/* Our own program wrote this, aligned. */
	const struct stack_record *stack = (const void *)cursor_skip(record, sizeof(*stack));
	const char *cut_reason = NULL;

	if (!stack)
		return;
	stacks->places.count = 0;
	struct cursor kernel_frames =
		cursor_split(record, stack->kernel_frame_room * sizeof(uint64_t));

	for (size_t i = 0; i < stack->kernel_frame_count; i++) {
		struct place place = { .kind = PLACE_KERNEL,
				       .address = cursor_u64(&kernel_frames) - (i > 0) };

		vec_push(&stacks->places, batch_add_place(batch, &place));
	}
	if (!(stack->flags & STACK_NO_USER))
		cut_reason = unwind_end_name(
			add_user_places(stacks, tracker, event, stack, record, batch));
	if (stack->kernel_frame_count >= KERNEL_MAX_FRAMES || !stacks->places.count)
		cut_reason = "kernel_stack";
	id->flags |= ROW_HAS_STACK;
	id->stack = report_add_stack(batch->report, &stacks->places);
	id->cut_reason = report_add_string(batch->report, cut_reason);
}
