/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Finds the wake-up that a wait is to be blamed on.
 *
 * In a queue for a lock, each waiter wakes the next. Say that H holds a mutex for 100 ms, while A
 * and B queue up. H wakes A, and A, after 1 ms, wakes B. B's waker is A, but it waited for H.
 *
 * A hold is the time from one hand-over in a queue to the next, and it is known by the time of the
 * wake-up that ended it. A wait is blamed on the hold that covers most of it: either the waker's
 * own, or a longer one that has been passed down the queue. The loader has that wake-up's stack.
 *
 * A futex identifies its queue, so its longest hold is kept by its address. Other locks, such as a
 * database's, are built on signals, semaphores or pipes, and the kernel cannot see their queues.
 * There a thread passes on the holds that it was woken from by the same system call that it now
 * wakes another thread with.
 */
#pragma once

#include "clocks.h"

#define FUTEX_QUEUE_BITS 12
#define FUTEX_IS_PRIVATE 128
/* Apart from futexes, shorter waits than this are not worth the search. */
#define PASSED_WAIT_MIN_NS 100000

/* Indexed by a hash, so nothing is allocated. A futex takes the slot of any other. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << FUTEX_QUEUE_BITS);
	__type(key, __u32);
	__type(value, struct hold);
} futex_queues SEC(".maps");

/* How much of a wait that began at since_ns a hold accounts for. */
INLINE __u64 hold_overlap(const struct hold *hold, __u64 since_ns)
{
	__u64 start_ns = hold->start_ns > since_ns ? hold->start_ns : since_ns;

	return hold->end_ns > start_ns ? hold->end_ns - start_ns : 0;
}

/* `own` is the waker's hold. It is replaced if an earlier one accounts for more of the wait. */
INLINE void blame_longer(struct hold *own, const struct hold *earlier, __u64 since_ns)
{
	if (hold_overlap(earlier, since_ns) > hold_overlap(own, since_ns)) {
		own->start_ns = earlier->start_ns;
		own->end_ns = earlier->end_ns;
	}
}

INLINE void start_no_earlier(struct hold *hold, __u64 start_ns)
{
	if (hold->start_ns < start_ns)
		hold->start_ns = start_ns;
}

/* A hash of the futex that a blocked thread waits on. Only a private one includes the process. */
INLINE __u64 futex_queue_of(struct task_struct *task, __u32 call)
{
	const struct pt_regs *regs = user_registers(task);
	__u64 process = syscall_argument(regs, call, 1) & FUTEX_IS_PRIVATE ? task->tgid : 0;

	return (syscall_argument(regs, call, 0) ^ process << 40) * 0x9e3779b97f4a7c15ULL;
}

/* waker is NULL if it is not traced. */
INLINE void pass_futex_hold(struct hold *own, const struct thread_clock *waker, __u64 since_ns)
{
	__u32 slot = own->queue >> (64 - FUTEX_QUEUE_BITS);
	struct hold *longest = bpf_map_lookup_elem(&futex_queues, &slot);

	if (!longest)
		return;
	/* While the waker was waiting for a CPU after its own wake-up, it held nothing. */
	if (waker && waker->waking.futex == own->queue)
		start_no_earlier(own, waker->waking.resumed_ns);
	if (longest->queue == own->queue) {
		start_no_earlier(own, longest->passed_ns);
		blame_longer(own, longest, since_ns);
	}
	*longest = *own;
}

/* These two are global, so that the verifier does not follow their many paths any further. */
__attribute__((noinline)) int take_passed_hold(struct hold *own, const struct waking *waker)
{
	if (!own || !waker)
		return 0;
	__u64 since_ns = own->start_ns;

	for (int i = 0; i < PASSED_HOLD_COUNT; i++)
		if (waker->holds[i].queue == own->queue)
			start_no_earlier(own, waker->holds[i].passed_ns);
	for (int i = 0; i < PASSED_HOLD_COUNT; i++)
		if (waker->holds[i].queue == own->queue)
			blame_longer(own, &waker->holds[i], since_ns);
	return 0;
}

/* It replaces the hold that is oldest for its length, which is the least likely to be blamed. */
__attribute__((noinline)) int keep_passed_hold(const struct hold *hold, struct waking *woken)
{
	__u64 stalest = 0, index = 0;

	if (!hold || !woken)
		return 0;
	for (int i = 0; i < PASSED_HOLD_COUNT; i++) {
		const struct hold *kept = &woken->holds[i];
		__u64 staleness = (hold->passed_ns - kept->end_ns) /
				  ((kept->end_ns - kept->start_ns) / 256 + 1);

		if (staleness > stalest) {
			stalest = staleness;
			index = i;
		}
	}
	woken->holds[index % PASSED_HOLD_COUNT] = *hold;
	return 0;
}

/* The current thread wakes another at now_ns. Sets `hold` to the one that the wait is blamed on. */
INLINE void find_hold(struct hold *hold, struct task_struct *woken, struct thread_clock *clock,
		      __u64 now_ns)
{
	struct task_struct *current = bpf_get_current_task_btf();
	__u32 means = syscall_in_progress(current), call = syscall_in_progress(woken);
	bool is_futex = is_futex_call(means) && is_futex_call(call);
	__u64 since_ns = clock->since_ns;

	*hold = (struct hold){ .queue = is_futex ? futex_queue_of(woken, call) : means + 1ULL,
			       .start_ns = since_ns,
			       .end_ns = now_ns,
			       .passed_ns = now_ns };
	clock->waking.futex = is_futex ? hold->queue : 0;
	/* A timeout, a signal or the process's end has cut the wait short, so nobody let go. */
	if (is_futex_call(call) && !is_futex) {
		hold->end_ns = 0;
		return;
	}
	if (!is_futex && (means == SYSCALL_NONE || now_ns - since_ns < PASSED_WAIT_MIN_NS))
		return;
	struct thread_clock *waker = bpf_task_storage_get(&clocks, current, NULL, 0);

	if (is_futex) {
		pass_futex_hold(hold, waker, since_ns);
	} else if (waker) {
		take_passed_hold(hold, &waker->waking);
		keep_passed_hold(hold, &clock->waking);
	}
}
