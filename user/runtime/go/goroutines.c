/*
 * Goroutines are read in rounds, each of a few system calls: their g structures, their stacks, and
 * the g structures again. A goroutine whose g is unchanged has not run, and its stack has not
 * moved, so the copy is one that it really had. The others go into a later round.
 */
#include "runtime/go/goroutines.h"

#include "base/bytes.h"
#include "proc/memory.h"
#include "runtime/go/holders.h"
#include "runtime/go/scheduler.h"
#include "runtime/go/waits.h"
#include "unwind/unwind.h"

#define ROUND_COUNT 128
#define STACK_MAX_BYTES MIB
#define RETRY_EVERY_LOOKS 16
/* A function's arguments are spilled into the bottom of its caller's frame, above the word in which
 * that has saved any link register. */
#define SPILL_AT (sizeof(uint64_t) - ARCH_CALL_PUSH_BYTES)
#define SPILL_BYTES (SPILL_AT + 32)

struct go_state {
	struct go_table *table;
	struct go_scheduler scheduler;
	struct go_holders holders;
	uint64_t tries; /* to find the scheduler */
};

/* What all goroutines with the same return addresses share. */
struct shape {
	uint32_t stack, site;
	struct go_wait wait;
};

struct look {
	const struct runtime_process *process;
	struct go_state *state;
	struct task_list *list;
	uint64_t time_ns;

	struct interner shape_keys, creator_pcs;
	VEC(struct shape) shapes;
	u32_vec creators;

	/* Room for the round and the goroutine at hand. */
	byte_vec structures, stacks;
	unwound_vec frames;
	u64_vec key;
	source_frame_vec sources;
};

struct reading {
	struct goroutine goroutine;
	uint64_t waiting_since_ns;
	size_t stack_at, stack_bytes; /* in look->stacks */
	bool is_stack_read;
};

static bool is_in_own_file(const struct look *look, const struct unwound_frame *frame)
{
	return frame->mapping && frame->mapping->object == look->process->file->object;
}

static uint32_t add_named_frame(struct task_list *list, const struct source_frame *source)
{
	struct task_frame frame = { .function = task_list_add_string(list, source->symbol),
				    .file = task_list_add_string(list, source->file),
				    .line = source->line };

	return task_list_add_stack(list, &frame, 1);
}

static struct shape make_shape(struct look *look)
{
	VEC(struct go_call) calls = { 0 };
	task_frame_vec frames = { 0 };
	struct shape shape = { 0 };

	look->sources.count = 0;
	for (size_t i = 0; i < look->frames.count; i++) {
		if (is_in_own_file(look, &look->frames.items[i]))
			go_table_frames_at(look->state->table, look->frames.items[i].elf_vaddr,
					   &look->sources);
		while (calls.count < look->sources.count)
			vec_push(&calls, { look->sources.items[calls.count].symbol, i });
	}
	if (calls.count) {
		shape.wait = go_wait_classify(calls.items, calls.count);
		shape.site = add_named_frame(look->list, &look->sources.items[shape.wait.site]);
	}
	vec_each(&look->frames, frame)
		if (frame->mapping && frame->mapping->object)
			vec_push(&frames,
				 { frame->mapping->object, frame->elf_vaddr, frame->function_vaddr,
				   .is_plumbing = frames.count < shape.wait.plumbing_frames });
	shape.stack = task_list_add_stack(look->list, frames.items, frames.count);
	vec_free(&calls);
	vec_free(&frames);
	return shape;
}

static const struct shape *find_shape(struct look *look)
{
	look->key.count = 0;
	vec_each(&look->frames, frame)
		vec_push(&look->key, frame->address);
	uint32_t id =
		intern(&look->shape_keys, look->key.items, look->key.count * sizeof(uint64_t));

	if (id == look->shapes.count)
		vec_push(&look->shapes, make_shape(look));
	return &look->shapes.items[id];
}

static uint32_t find_creator(struct look *look, const struct goroutine *goroutine)
{
	uint32_t id = intern(&look->creator_pcs, &goroutine->creator_pc, sizeof(uint64_t));

	if (id == look->creators.count) {
		look->sources.count = 0;
		go_table_frames_at(look->state->table,
				   goroutine->creator_pc - 1 - look->process->bias, &look->sources);
		/* The first goroutine is made by the runtime's start-up code. */
		vec_push(&look->creators, look->sources.count && goroutine->id != 1 ?
						  add_named_frame(look->list, look->sources.items) :
						  0);
	}
	return look->creators.items[id];
}

static struct parked_task begin_task(struct look *look, const struct goroutine *goroutine)
{
	bool is_waiting = goroutine->status == GO_WAITING || goroutine->status == GO_LEAKED;

	return (struct parked_task){ .noun = "goroutine",
				     .id = goroutine->id,
				     .parent = goroutine->parent_id,
				     .creator = find_creator(look, goroutine),
				     .state = is_waiting			 ? TASK_PARKED :
					      goroutine->status == GO_IN_SYSCALL ? TASK_IN_SYSCALL :
										   TASK_RUNNABLE };
}

static enum unwind_end unwind_goroutine(struct look *look, const struct reading *reading,
					struct unwind_input *input)
{
	const struct goroutine *goroutine = &reading->goroutine;

	*input = (struct unwind_input){
		.process = look->process->process,
		.time_ns = look->time_ns,
		.registers.known = REGISTER_BIT(REG_SP) | REGISTER_BIT(REG_PC),
		.memory.pieces[PIECE_THREAD] = { goroutine->sp, reading->stack_bytes,
						 look->stacks.items + reading->stack_at },
		.is_clipped = goroutine->stack_high - goroutine->sp > reading->stack_bytes,
	};
	input->registers.values[REG_SP] = goroutine->sp;
	if (arch.link_register) {
		input->registers.values[arch_link_number()] = goroutine->link;
		input->registers.known |= arch.link_register;
	}
	/* Unless the goroutine has yet to start, this is a return address. */
	input->registers.values[REG_PC] = goroutine->pc - (goroutine->pc != goroutine->start_pc);
	return unwind(look->list->unwinder, input, &look->frames);
}

static void describe_wait(struct look *look, const struct reading *reading,
			  const struct go_wait *wait, const struct stack_memory *memory,
			  struct parked_task *task)
{
	const string_vec *reasons = &look->state->scheduler.wait_reasons;
	uint64_t address;

	task->class = wait->class;
	task->wait_kind = wait->kind;
	if (reading->goroutine.wait_reason < reasons->count)
		task->wait_reason = task_list_add_string(
			look->list, reasons->items[reading->goroutine.wait_reason]);
	if (reading->waiting_since_ns && reading->waiting_since_ns < look->time_ns)
		task->waited_ns = look->time_ns - reading->waiting_since_ns;
	/* A nil channel parks its goroutine before the argument has been spilled. */
	if (wait->has_address && wait->address_frame + 1 < look->frames.count &&
	    !strstr(intern_bytes(&look->list->strings, task->wait_reason), "nil chan") &&
	    !stack_memory_read(memory, look->frames.items[wait->address_frame + 1].sp + SPILL_AT,
			       sizeof(address), &address))
		task->wait_address = address - wait->address_offset;
}

static void meet_frames(struct look *look, const struct stack_piece *stack)
{
	for (size_t i = 0; i + 1 < look->frames.count; i++) {
		const struct unwound_frame *frame = &look->frames.items[i];
		struct cursor words = cursor_over(stack->bytes, stack->size);

		cursor_seek(&words, frame->sp - stack->address);
		size_t size = MIN(frame[1].sp - frame->sp + SPILL_BYTES, cursor_left(&words));

		if (is_in_own_file(look, frame))
			go_holders_meet(&look->state->holders, look->process, look->state->table,
					look->list, frame->elf_vaddr, cursor_split(&words, size));
	}
}

static void add_goroutine(struct look *look, const struct reading *reading)
{
	struct parked_task task = begin_task(look, &reading->goroutine);
	struct unwind_input input;

	if (!reading->is_stack_read) {
		task.cut_reason = unwind_end_name(UNWIND_UNREADABLE);
		vec_push(&look->list->tasks, task);
		return;
	}
	task.cut_reason = unwind_end_name(unwind_goroutine(look, reading, &input));
	const struct shape *shape = find_shape(look);

	task.stack = shape->stack;
	task.site = shape->site;
	if (task.state == TASK_PARKED)
		describe_wait(look, reading, &shape->wait, &input.memory, &task);
	vec_push(&look->list->tasks, task);
	meet_frames(look, &input.memory.pieces[PIECE_THREAD]);
}

static bool is_off_cpu(const struct goroutine *goroutine)
{
	static const uint32_t statuses = 1 << GO_RUNNABLE | 1 << GO_IN_SYSCALL | 1 << GO_WAITING |
					 1 << GO_COPYING_STACK | 1 << GO_PREEMPTED | 1 << GO_LEAKED;

	return goroutine->status < 32 && (statuses >> goroutine->status & 1);
}

static bool has_saved_stack(const struct goroutine *goroutine)
{
	return is_off_cpu(goroutine) && goroutine->status != GO_COPYING_STACK &&
	       goroutine->sp >= goroutine->stack_low && goroutine->sp < goroutine->stack_high;
}

/* A g that cannot be read has a status of 0. */
static void read_structures(struct look *look, const uint64_t *addresses, size_t count,
			    struct reading *readings)
{
	const struct go_scheduler *scheduler = &look->state->scheduler;
	struct memory_span spans[ROUND_COUNT];

	vec_reserve(&look->structures, count * scheduler->g_bytes);
	for (size_t i = 0; i < count; i++)
		spans[i] = (struct memory_span){ addresses[i], scheduler->g_bytes,
						 look->structures.items + i * scheduler->g_bytes,
						 false };
	memory_read_spans(look->list->tid, spans, count);
	for (size_t i = 0; i < count; i++) {
		readings[i] = (struct reading){ 0 };
		if (spans[i].is_read)
			readings[i].goroutine = go_scheduler_parse(scheduler, spans[i].out,
								   &readings[i].waiting_since_ns);
	}
}

static void read_stacks(struct look *look, struct reading *readings, size_t count)
{
	size_t max_bytes = MIN(look->list->stack_max_bytes, STACK_MAX_BYTES), total = 0;
	struct memory_span spans[ROUND_COUNT];

	for (size_t i = 0; i < count; i++) {
		const struct goroutine *goroutine = &readings[i].goroutine;

		readings[i].stack_at = total;
		if (has_saved_stack(goroutine))
			readings[i].stack_bytes =
				MIN(goroutine->stack_high - goroutine->sp, max_bytes);
		total += readings[i].stack_bytes;
	}
	vec_reserve(&look->stacks, total + 1);
	for (size_t i = 0; i < count; i++)
		spans[i] = (struct memory_span){ readings[i].goroutine.sp, readings[i].stack_bytes,
						 look->stacks.items + readings[i].stack_at, false };
	memory_read_spans(look->list->tid, spans, count);
	for (size_t i = 0; i < count; i++)
		readings[i].is_stack_read = spans[i].is_read;
}

/* Appends to changed the goroutines that must be read again, unless this is their last try. */
static void read_round(struct look *look, const uint64_t *addresses, size_t count, u64_vec *changed)
{
	struct reading before[ROUND_COUNT], after[ROUND_COUNT];

	read_structures(look, addresses, count, before);
	read_stacks(look, before, count);
	read_structures(look, addresses, count, after);
	for (size_t i = 0; i < count; i++) {
		const struct goroutine *goroutine = &after[i].goroutine;

		if (!is_off_cpu(goroutine))
			continue;
		if (has_saved_stack(goroutine) &&
		    memcmp(&before[i].goroutine, goroutine, sizeof(*goroutine)) == 0) {
			add_goroutine(look, &before[i]);
		} else if (changed) {
			vec_push(changed, addresses[i]);
		} else {
			vec_push(&look->list->tasks, begin_task(look, goroutine));
			vec_last(&look->list->tasks)->cut_reason = CUT_TASK_CHANGED;
		}
	}
}

static void read_all(struct look *look, u64_vec *addresses)
{
	/* The fewer a round has, the less time each has to change in. */
	for (size_t try = 1, round = ROUND_COUNT; addresses->count;
	     try++, round = round / 16 ?: 1) {
		u64_vec changed = { 0 };

		for (size_t at = 0; at < addresses->count && !task_list_is_spent(look->list);
		     at += round)
			read_round(look, addresses->items + at, MIN(round, addresses->count - at),
				   try < TASK_READ_TRIES ? &changed : NULL);
		vec_free(addresses);
		*addresses = changed;
	}
}

static void look_free(struct look *look)
{
	interner_free(&look->shape_keys);
	interner_free(&look->creator_pcs);
	vec_free(&look->shapes);
	vec_free(&look->creators);
	vec_free(&look->structures);
	vec_free(&look->stacks);
	vec_free(&look->frames);
	vec_free(&look->key);
	vec_free(&look->sources);
}

static int prepare(const struct runtime_process *process, pid_t tid, struct go_state *state)
{
	if (state->scheduler.allgs)
		return 0;
	/* A program that has only just started may not be relocated yet, so we never give up. */
	if (++state->tries > RETRY_EVERY_LOOKS && state->tries % RETRY_EVERY_LOOKS)
		return -ENOENT;
	state->table = state->table ?: go_table_open(process->file->object);
	return state->table ? go_scheduler_find(process, tid, state->table, &state->scheduler) :
			      -ENOENT;
}

static void go_list_tasks(const struct runtime_process *process, void **own, struct task_list *list)
{
	struct go_state *state = *own = *own ?: xcalloc(1, sizeof(*state));
	CLEANUP(look_free) struct look look = { process, state, list, .time_ns = now_ns() };
	u64_vec addresses = { 0 };
	int error = prepare(process, list->tid, state) ?:
			    go_scheduler_list(&state->scheduler, list->tid, TASKS_MAX_COUNT + 1,
					      &addresses);

	if (error && error != -EAGAIN)
		list->missed = "its parked goroutines could not be found, which takes Go 1.18 or "
			       "later; its /debug/pprof/goroutine lists them";
	size_t count = error ? 0 : addresses.count;

	addresses.count = 0;
	for (size_t i = task_list_first(list, count); i < MIN(count, TASKS_MAX_COUNT);
	     i += list->stride)
		addresses.items[addresses.count++] = addresses.items[i];
	read_all(&look, &addresses);
	vec_free(&addresses);
	go_holders_claim(&state->holders, list);
}

static void go_release_tasks(void *own)
{
	struct go_state *state = own;

	go_holders_free(&state->holders);
	go_scheduler_free(&state->scheduler);
	go_table_close(state->table);
	free(state);
}

const struct runtime_tasks go_tasks = { go_list_tasks, go_release_tasks };
