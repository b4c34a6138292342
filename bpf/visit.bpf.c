/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * An iterator that the loader runs over all threads, for what no tracepoint tells: threads that
 * were blocked before the run began, and those that stay blocked to its end. A thread is not
 * stopped for this. Its saved registers and its stack hold still only while it is off the CPUs, so
 * a copy is kept only if the thread has not run meanwhile.
 */
#define SOURCE_VISITS_TASKS
#include "common.h"

struct source_context {
	struct task_struct *task;
	const struct stretch *stretch;
	__u64 switches;
	struct thread_clock *clock; /* if its wait is being cut */
};

#include "clocks.h"
#include "send.h"

__u32 purpose; /* an enum visit */
__u32 missed; /* the threads that a snapshot has yet to catch */
__u64 visit_ns;

/* Only one thread of the loader runs this program, so these need not take room on its stack. */
static struct scratch visit_scratch;
static struct stretch parts[2];

/* Of the wait that is being cut. */
static __u64 cut_since_ns;
static bool has_claimed;

/* Pids in the loader's namespace. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, CHOSEN_MAX_COUNT);
	__type(key, __u32);
	__type(value, __u32);
} chosen SEC(".maps");

INLINE bool is_on_cpu(struct task_struct *task)
{
	/* Its size has changed. */
	return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

INLINE bool has_held_still(const struct source_context *source)
{
	return !is_on_cpu(source->task) && switches_of(source->task) == source->switches;
}

/* Takes the wait up to now for this visit. It fails if the thread has come back onto a CPU, and
 * on_switch() has then taken all of it. */
INLINE bool claim_wait(struct thread_clock *clock)
{
	if (!has_claimed)
		has_claimed = __sync_val_compare_and_swap(&clock->since_ns, cut_since_ns,
							  visit_ns) == cut_since_ns;
	return has_claimed;
}

INLINE void source_input(const struct source_context *source, __u8 input, struct cell *to)
{
	stretch_input(source->stretch, input, to);
}

INLINE bool source_is_in_kernel(const struct source_context *source)
{
	return true;
}

INLINE bool source_finish_stack(const struct source_context *source, struct stack_copy *copy,
				struct stack_record *stack)
{
	void *frames = kernel_frames_of(copy);

	if (frames)
		set_kernel_frames(stack,
				  bpf_get_task_stack(source->task, frames, KERNEL_FRAMES_BYTES, 0));
	return has_held_still(source) && (!source->clock || claim_wait(source->clock));
}

/* False if it is lost or withdrawn. */
NOINLINE bool send_stretch(const struct source_context *source, bool has_stack)
{
	if (!evaluate(visit_scratch.cells, source, 0, settings.program.step_count))
		return true;
	describe_stretch(&visit_scratch.event, source->stretch);
	if (has_stack)
		return has_held_still(source) &&
		       send_event(&visit_scratch, source, source->stretch->end_ns);
	visit_scratch.event.flags |= EVENT_NO_STACK;
	stamp_event(&visit_scratch.event, source->task, source->stretch->end_ns);
	return send_plain(&visit_scratch);
}

INLINE __u32 state_now(struct task_struct *task)
{
	return is_on_cpu(task) ? STATE_RUNNING : state_off_cpu(task, task->__state);
}

INLINE void adopt(struct task_struct *task, struct thread_clock *clock)
{
	if (!clock->since_ns || clock->is_done)
		reset_clock(clock, visit_ns, switches_of(task), state_now(task));
}

INLINE void snap(struct task_struct *task, struct thread_clock *clock, bool is_last)
{
	struct stretch now = { .end_ns = bpf_ktime_get_ns() };
	struct source_context source = { task, &now, switches_of(task), NULL };

	now.state = state_now(task);
	if (now.state == STATE_RUNNING && !is_last) {
		missed += !clock->is_done;
	} else if (!__sync_lock_test_and_set(&clock->is_done, true) &&
		   !send_stretch(&source, !is_last)) {
		clock->is_done = false;
		missed++;
	}
}

INLINE void cut(struct task_struct *task, struct thread_clock *clock, bool closes)
{
	struct source_context source = { task, parts, switches_of(task), clock };
	__u64 since_ns = clock->since_ns;
	__u32 state = clock->state;

	if (!is_on_cpu(task) && missed_switch_out(clock, task))
		state = state_now(task);
	if (state == STATE_IGNORED || since_ns >= visit_ns)
		return;
	if (state == STATE_RUNNING) {
		if (closes && waits.mode == WAITS_AND_RUNNING)
			clock->accounts[STATE_RUNNING].owed_ns += visit_ns - since_ns;
		return;
	}
	__builtin_memset(parts, 0, sizeof(parts));
	split_wait(clock, state, since_ns, visit_ns, parts);
	if (state == STATE_RUNNABLE)
		parts[0] = parts[1];
	parts[0].flags |= closes ? EVENT_UNFINISHED : 0;
	cut_since_ns = since_ns;
	has_claimed = false;
	bool is_sent = parts[0].weight_ns && send_stretch(&source, true);

	if (!claim_wait(clock))
		return;
	/* If it is awake already, the little that it has waited for a CPU needs no stack. */
	if (state != STATE_RUNNABLE)
		clock->accounts[STATE_RUNNABLE].unplaced_ns += parts[1].weight_ns;
	if (!is_sent)
		account_of(clock, state)->unplaced_ns += parts[0].weight_ns;
}

INLINE void close_accounts(struct task_struct *task, struct thread_clock *clock)
{
	for (__u32 state = 0; state < STATE_COUNT; state++) {
		struct stretch rest = settle(clock, state, visit_ns);

		rest.flags |= EVENT_UNFINISHED;
		if (rest.weight_ns)
			send_stretch(&(struct source_context){ .task = task, .stretch = &rest },
				     false);
	}
}

/* A job of the agent selects its processes in the kernel, so the loader cannot leave others out. */
INLINE bool is_member(struct task_struct *task)
{
	__u32 tgid = task->tgid;

	return settings.scope.kind != SCOPE_MEMBERS || bpf_map_lookup_elem(&members, &tgid);
}

SEC("iter.s/task")
int visit(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	__u32 why = purpose;

	if (!task || task->exit_state)
		return 0;
	if (why == VISIT_FORGET || !is_member(task)) {
		if (bpf_task_storage_get(&clocks, task, NULL, 0))
			bpf_task_storage_delete(&clocks, task);
		return 0;
	}
	__u32 pid = pid_of(task);
	bool begins = why != VISIT_CUT && why != VISIT_CLOSE;

	if (begins && !bpf_map_lookup_elem(&chosen, &pid))
		return 0;
	struct thread_clock *clock = begins ? task_storage_create(&clocks, task) :
					      bpf_task_storage_get(&clocks, task, NULL, 0);

	if (!clock && begins)
		count_lost(LOSS_THREAD_STATE);
	if (!clock || (clock->is_done && why != VISIT_ADOPT))
		return 0;
	if (waits.mode == WAITS_SNAPSHOT) {
		snap(task, clock, why == VISIT_SNAP_LAST);
	} else if (begins) {
		adopt(task, clock);
		return 0;
	} else {
		cut(task, clock, why == VISIT_CLOSE);
		if (why == VISIT_CLOSE)
			close_accounts(task, clock);
	}
	/* A read of one byte then ends the walk for now, so that the loader can empty the ring. */
	if (bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) > settings.wake_bytes)
		bpf_seq_write(context->meta->seq, &why, 1);
	return 0;
}
