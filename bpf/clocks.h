/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Accounts for the time of each traced thread, by state. The scheduler's programs (waits.bpf.c) and
 * the task iterator (visit.bpf.c) both use it.
 *
 * A stretch is a span of time that a thread spends in one state. A long stretch becomes an event
 * with its own stack. Short ones are too many for that, so their time is added to an account, and
 * now and then one of them is sent with the whole amount as its weight. For example, a thousand
 * waits of 10 us may become one event that weighs 10 ms. The totals stay exact, and only the stacks
 * are sampled.
 */
#pragma once

#include "machine.h"
#include "waits.h"

/* In `locks`, the state of any wait that is not on a futex. */
#define STATE_IGNORED STATE_COUNT

const volatile struct wait_settings waits;

/* A thread's time in one state that has not been sent in any event yet. */
struct account {
	__u64 owed_ns; /* of short waits that got no stack of their own */
	__u64 step_ns; /* one is sampled when that reaches this */
	__u64 unplaced_ns; /* of waits whose stack could not be copied or sent */
};

/* See holds.h. */
struct hold {
	__u64 queue; /* stands for a futex, or for the system call that wakes; 0: unused */
	__u64 start_ns, end_ns;
	__u64 passed_ns; /* when it was last handed on */
};

#define PASSED_HOLD_COUNT 4

/* With --wakers, a wait must be chosen for a stack while its waker's can still be copied. */
enum wait_choice {
	CHOICE_OPEN,
	CHOICE_OWN_STACK,
	CHOICE_SAMPLED,
};

/* What --wakers keeps of a thread's wake-ups. */
struct waking {
	__u64 choice; /* an enum wait_choice, from the wake-up until the thread runs */
	__u64 futex; /* the queue of its last wait, if that was a futex's */
	__u64 resumed_ns, delay_ns; /* when it then ran, and how long after the wake-up that was */
	struct hold holds[PASSED_HOLD_COUNT];
};

struct thread_clock {
	__u64 since_ns; /* when it last came onto a CPU or left one */
	__u64 woken_ns; /* when it was woken, or 0 while it is still blocked */
	__u64 switches; /* its number of context switches when it left the CPU */
	__u32 state;
	__u32 is_done; /* it has exited, or its snapshot is taken */
	struct account accounts[STATE_COUNT];
	struct waking waking;
};

/* Creating an entry allocates memory, so it is never done while a scheduler lock is held. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread_clock);
} clocks SEC(".maps");

/* A span of time that a thread spent in one state. */
struct stretch {
	__u64 end_ns, length_ns;
	__u64 weight_ns; /* the time that its event stands for; 0 if there is nothing to send */
	__u32 state, flags;
};

/* A compound literal would be built on the BPF stack, which has no room for it. */
INLINE void reset_clock(struct thread_clock *clock, __u64 now_ns, __u64 switches, __u32 state)
{
	__builtin_memset(clock->accounts, 0, sizeof(clock->accounts));
	clock->waking.choice = CHOICE_OPEN;
	clock->since_ns = now_ns;
	clock->woken_ns = 0;
	clock->switches = switches;
	clock->state = state;
	clock->is_done = false;
}

INLINE __u64 switches_of(struct task_struct *task)
{
	return task->nvcsw + task->nivcsw;
}

/*
 * For a thread that is off its CPU: whether its clock does not know of that. A thread can leave
 * just while the loader's visit is starting its clock, which then gets the state from before.
 */
INLINE bool missed_switch_out(const struct thread_clock *clock, struct task_struct *task)
{
	return clock->state == STATE_RUNNING || clock->switches != switches_of(task);
}

INLINE __u32 state_off_cpu(struct task_struct *task, __u32 kernel_state)
{
	if (waits.mode == WAITS_ON_FUTEXES)
		return kernel_state && is_futex_call(syscall_in_progress(task)) ? STATE_SLEEPING :
										  STATE_IGNORED;
	if (!kernel_state)
		return STATE_RUNNABLE;
	if (kernel_state & TASK_STOPPED_OR_TRACED)
		return STATE_STOPPED;
	/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): libbpf reads every size */
	return BPF_CORE_READ_BITFIELD(task, in_iowait) ? STATE_IO : STATE_SLEEPING;
}

INLINE struct account *account_of(struct thread_clock *clock, __u64 state)
{
	barrier_var(state);
	return &clock->accounts[state < STATE_COUNT ? state : 0];
}

/* Splits the time off CPU since since_ns into two stretches: blocked, and then runnable. */
INLINE void split_wait(const struct thread_clock *clock, __u32 state, __u64 since_ns, __u64 now_ns,
		       struct stretch *parts)
{
	__u64 woken_ns =
		clock->woken_ns && waits.mode != WAITS_ON_FUTEXES ? clock->woken_ns : now_ns;

	if (state == STATE_RUNNABLE || woken_ns < since_ns)
		woken_ns = since_ns;
	if (woken_ns > now_ns)
		woken_ns = now_ns;
	parts[0] = (struct stretch){ woken_ns, woken_ns - since_ns, woken_ns - since_ns, state,
				     EVENT_ENDS };
	parts[1] = (struct stretch){ now_ns, now_ns - woken_ns, now_ns - woken_ns, STATE_RUNNABLE,
				     EVENT_ENDS };
}

/* Empties an account into a stretch that has no stack. */
INLINE struct stretch settle(struct thread_clock *clock, __u32 state, __u64 now_ns)
{
	struct account *account = account_of(clock, state);
	struct stretch rest = { now_ns, 0, account->owed_ns + account->unplaced_ns, state,
				EVENT_SAMPLED | EVENT_NO_STACK };

	account->owed_ns = account->unplaced_ns = 0;
	return rest;
}

INLINE void stretch_input(const struct stretch *stretch, __u8 input, struct cell *to)
{
	static const char names[STATE_COUNT][STATE_NAME_BYTES] = STATE_NAMES;
	__u64 state = stretch->state;

	*to = cell_signed(stretch->length_ns);
	barrier_var(state);
	if (input == INPUT_STATE && state < STATE_COUNT) {
		*to = (struct cell){ 0, CELL_STRING };
		bpf_probe_read_kernel(to + 1, STATE_NAME_BYTES, names[state]);
	}
}

INLINE void describe_stretch(struct event *event, const struct stretch *stretch)
{
	event->flags = stretch->flags;
	event->duration_ns = stretch->length_ns;
	event->weight_ns = stretch->weight_ns;
	event->key.site = stretch->state;
}
