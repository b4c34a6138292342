#include "collect/stacks.h"

#include "base/log.h"
#include "collect/readers.h"
#include "collect/splice.h"
#include "collect/unread.h"
#include "collect/weave.h"
#include "jit/space.h"
#include "wait/futex.h"

#define URGENT_POLL_NS (10 * NS_PER_MS)

struct stacks {
	struct unwinder *unwinder;
	struct instances *instances;
	struct readers *readers;
	struct unread_notes unread;

	/* Room for the stack at hand. */
	unwound_vec unwound;
	struct strand strands[INSTANCES_PER_PROCESS];
	VEC(bool) is_loop;
	u32_vec places;
};

struct stacks *stacks_new(void)
{
	struct stacks *stacks = xcalloc(1, sizeof(*stacks));

	stacks->unwinder = unwinder_new();
	stacks->instances = instances_new();
	stacks->readers = readers_new(stacks->instances);
	return stacks;
}

void stacks_free(struct stacks *stacks)
{
	if (!stacks)
		return;
	unwinder_free(stacks->unwinder);
	readers_free(stacks->readers);
	unread_notes_free(&stacks->unread);
	instances_free(stacks->instances);
	for (size_t i = 0; i < ARRAY_SIZE(stacks->strands); i++)
		vec_free(&stacks->strands[i].depths);
	vec_free(&stacks->unwound);
	vec_free(&stacks->is_loop);
	vec_free(&stacks->places);
	free(stacks);
}

const struct instances *stacks_instances(const struct stacks *stacks)
{
	return stacks->instances;
}

bool stack_capture_read(struct cursor *record, struct stack_capture *capture)
{
	struct stack_record *stack = &capture->record;

	*capture = (struct stack_capture){ 0 };
	cursor_copy(record, stack, sizeof(*stack));
	capture->kernel_frames = cursor_split(record, stack->kernel_frame_room * sizeof(uint64_t));
	for (size_t i = 0; i < ARRAY_SIZE(stack->pieces) && stack->pieces[i].size; i++) {
		struct cursor piece = cursor_split(record, stack->pieces[i].size);

		capture->memory.pieces[stack->pieces[i].kind % PIECE_KIND_COUNT] =
			(struct stack_piece){ stack->pieces[i].address, cursor_left(&piece),
					      piece.start };
	}
	return !record->failed;
}

static void begin_strands(struct stacks *stacks, const struct event *event,
			  struct stack_capture *capture)
{
	const instance_vec *instances = instances_of(stacks->instances, capture->process);

	capture->strands = stacks->strands;
	capture->strand_count = 0;
	vec_each(instances, instance) {
		struct strand *strand = &capture->strands[capture->strand_count++];

		instances_try_attach(stacks->instances, *instance);
		strand->stack =
			(struct runtime_stack){ &(*instance)->runtime, event, &capture->record,
						&capture->memory, .native = capture->frames };
		strand->instance = *instance;
		strand->depths.count = 0;
		strand->cut_reason = NULL;
		readers_find_frames(stacks->readers, *instance, &strand->stack);
	}
}

static enum unwind_end unwind_user(struct stacks *stacks, struct tracker *tracker,
				   const struct event *event, const struct stack_capture *capture)
{
	const struct stack_record *stack = &capture->record;
	struct process *process = capture->process;
	struct unwind_helper helpers[INSTANCES_PER_PROCESS];
	struct unwind_input input = {
		.process = process,
		.tid = event->tid,
		.time_ns = event->time_ns,
		.registers.known = ALL_REGISTERS,
		.memory = capture->memory,
		.first_sp = stack->first_sp,
		.next_code = { stack->next_code, sizeof(stack->next_code), 0 },
		.helpers = helpers,
		.is_clipped = stack->flags & STACK_CLIPPED,
		.has_holes = stack->flags & STACK_HAS_HOLES,
	};

	for (size_t i = 0; i < capture->strand_count; i++) {
		const struct runtime_stack *own = &capture->strands[i].stack;
		const struct runtime_stacks *operations = runtime_stack_operations(own);

		if (operations->unwind_frame)
			helpers[input.helper_count++] = (struct unwind_helper){
				operations->unwind_frame, operations->needs_no_rule,
				operations->steps_only_generated_code, own
			};
	}
	memcpy(input.registers.values, stack->registers, sizeof(stack->registers));
	enum unwind_end end = unwind(stacks->unwinder, &input, &stacks->unwound);

	if (end && (stack->flags & STACK_IN_EXEC) && process->born_ns &&
	    stacks->unwound.count == 1) {
		stacks->unwound.count = 0;
		return UNWIND_COMPLETE;
	}
	/*
	 * A new thread has called nothing yet, and glibc has no unwind rules for the code that it
	 * starts in.
	 */
	if (end && (stack->flags & STACK_NEW_THREAD) && stacks->unwound.count == 1)
		end = UNWIND_COMPLETE;
	/* mremap moves code without a side-band record. */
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

static bool has_own_code(const struct runtime_stack *stack)
{
	vec_each(stack->native, frame)
		if (runtime_owns_code(stack->process->file, frame))
			return true;
	return false;
}

/* A stack without script frames is whole only if it has no loop that should have had some. */
static bool misses_all_frames(struct strand *strand, const bool *is_loop, bool knows_loops)
{
	const struct runtime_stack *stack = &strand->stack;
	bool has_reader_run = stack->record->readers >> stack->process->runtime->reader->number & 1;

	if (has_reader_run && !strand->instance->has_answered)
		strand->instance->bare_stacks += has_own_code(stack);
	if (!knows_loops)
		return !has_reader_run && has_own_code(stack);
	return memchr(is_loop, true, stack->native->count);
}

static void splice_strand(struct stacks *stacks, struct strand *strand)
{
	const struct runtime_stack *stack = &strand->stack;
	const struct runtime_reader *reader = stack->process->runtime->reader;

	if (!reader || !reader->find_loops)
		return;
	stacks->is_loop.count = 0;
	vec_extend(&stacks->is_loop, stack->native->count + 1);
	vec_extend(&strand->depths, stack->count);
	bool knows_loops = reader->find_loops(stack, stacks->is_loop.items);
	bool is_whole = stack->count ?
				splice_frames(stack, stacks->is_loop.items, strand->depths.items) &&
					(stack->walk.flags & (SCRIPT_ENDS | SCRIPT_HAS_GAP)) ==
						SCRIPT_ENDS :
				!misses_all_frames(strand, stacks->is_loop.items, knows_loops);

	strand->instance->has_answered |= stack->count > 0;
	strand->cut_reason = stack->walk.flags & SCRIPT_TOO_DEEP ? "frame_limit" :
			     is_whole				 ? NULL :
								   CUT_RUNTIME_FRAMES;
}

/* Drops the native frames beyond the first one of the task that the thread runs. */
static void trim_to_task(struct stacks *stacks, struct strand *strand,
			 struct stack_capture *capture)
{
	const struct runtime_stacks *operations = runtime_stack_operations(&strand->stack);

	if (!operations->find_task_root || !operations->find_task_root(&strand->stack, 0))
		return;
	splice_strand(stacks, strand);
	size_t count = operations->find_task_root(
		&strand->stack, strand->depths.count ? *vec_last(&strand->depths) : 0);

	if (count) {
		capture->frames->count = count;
		capture->end = UNWIND_COMPLETE;
	}
}

static void explain_wait(struct stack_capture *capture)
{
	uint64_t address = capture->strand_count ? futex_slept_on(&capture->record) : 0;

	capture->waits_in = NULL;
	for (size_t i = 0; address && i < capture->strand_count && !capture->waits_in; i++) {
		const struct strand *strand = &capture->strands[i];
		const struct runtime_stacks *operations = runtime_stack_operations(&strand->stack);

		capture->wait = (struct runtime_wait){ 0 };
		if (operations->explain_wait &&
		    operations->explain_wait(&strand->stack, address, &capture->wait))
			capture->waits_in = strand;
	}
}

void stacks_unwind(struct stacks *stacks, struct tracker *tracker, const struct event *event,
		   struct stack_capture *capture)
{
	stacks->unwound.count = 0;
	capture->frames = &stacks->unwound;
	if (capture->record.flags & STACK_NO_USER)
		return;
	capture->process = tracker_find(tracker, (pid_t)event->pid, event->time_ns);
	if (capture->process->jit)
		jit_space_reach(capture->process->jit, event->time_ns);
	begin_strands(stacks, event, capture);
	capture->end = unwind_user(stacks, tracker, event, capture);
	for (size_t i = 0; i < capture->strand_count; i++) {
		trim_to_task(stacks, &capture->strands[i], capture);
		unread_notes_watch(&stacks->unread, &capture->strands[i].stack);
	}
	explain_wait(capture);
}

void stacks_add(struct stacks *stacks, const struct event *event,
		const struct stack_capture *capture, struct batch *batch, struct row_id *id)
{
	struct cursor kernel_frames = capture->kernel_frames;

	stacks->places.count = 0;
	for (size_t i = 0; i < capture->record.kernel_frame_count; i++) {
		struct place place = { .kind = capture->record.flags & STACK_UNDER_PROBE ?
						       PLACE_KERNEL_UNDER_PROBE :
						       PLACE_KERNEL,
				       .address = cursor_u64(&kernel_frames) - (i > 0) };

		/* A probe on a return leaves a slot for its function, which may not be needed. */
		if (!place.address)
			continue;
		vec_push(&stacks->places,
			 batch_add_place(batch, &place,
					 capture->frames->count +
						 capture->record.kernel_frame_count - 1 - i,
					 false));
	}
	for (size_t i = 0; i < capture->strand_count; i++) {
		capture->strands[i].stack.is_native_whole = capture->end == UNWIND_COMPLETE;
		splice_strand(stacks, &capture->strands[i]);
	}
	const char *cut_reason =
		weave(event, capture, batch, &stacks->places) ?: unwind_end_name(capture->end);
	if (capture->record.kernel_frame_count >= KERNEL_MAX_FRAMES || !stacks->places.count)
		cut_reason = "kernel_stack";
	for (size_t i = 0; i < PIECE_KIND_COUNT; i++)
		batch->stack_bytes += capture->memory.pieces[i].size;
	id->flags |= ROW_HAS_STACK;
	id->stack = report_add_stack(batch->report, &stacks->places);
	id->cut_reason = report_add_string(batch->report, cut_reason);
}

void stacks_receive(struct stacks *stacks, struct tracker *tracker, const struct event *event,
		    struct cursor *record)
{
	readers_receive(stacks->readers, tracker_find(tracker, (pid_t)event->pid, event->time_ns),
			event, record);
}

int stacks_share(struct stacks *stacks, struct bpf_object *object)
{
	return readers_share(stacks->readers, object);
}

uint16_t stacks_needed_readers(const struct stacks *stacks)
{
	return readers_needed(stacks->readers);
}

void stacks_expect(struct stacks *stacks, struct object *object)
{
	readers_expect(stacks->readers, object);
}

void stacks_expect_any(struct stacks *stacks)
{
	readers_expect_any(stacks->readers);
}

void stacks_mapped(struct stacks *stacks, struct process *process, const struct mapping *mapping)
{
	bool has_gained = instances_mapped(stacks->instances, process, mapping);
	const instance_vec *instances =
		has_gained ? instances_of(stacks->instances, process) : NULL;

	readers_mapped(stacks->readers, process, has_gained);
	/* Attaching can be slow, so it comes only now that the reader is at work. */
	for (size_t i = 0; instances && i < instances->count; i++)
		if (instances->items[i]->runtime.runtime->reader)
			instances_try_attach(stacks->instances, instances->items[i]);
}

void stacks_forget(struct stacks *stacks, struct process *process)
{
	readers_forget(stacks->readers, process);
	instances_forget(stacks->instances, process);
}

uint64_t stacks_poll(struct stacks *stacks)
{
	return instances_poll(stacks->instances) ? URGENT_POLL_NS : UINT64_MAX;
}

void stacks_tick(struct stacks *stacks)
{
	readers_tick(stacks->readers);
}

void stacks_add_health(const struct stacks *stacks, struct report *report)
{
	instances_add_notes(stacks->instances, report);
	unread_notes_add(&stacks->unread, report);
	readers_add_notes(stacks->readers, report);
}
