/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A thread of a Go program has two stacks in use: its own, the system stack, on which the runtime
 * and C run, and that of the goroutine that it serves. The runtime's structures g (a goroutine)
 * and m (a thread) tell where the other stack is. We read only the few members that Go's assembly
 * and linker rely on, which have the same place in every version.
 */
#pragma once

#include "runtime/go/settings.h"
#include "runtime/toolkit.h"

#define GO_STACK_MAX_BYTES (1ULL << 30)
/* g.m, g.sched.sp and g.sched.pc. A g starts with its stack's bounds, and an m with its g0. */
#define G_THREAD_AT 48
#define G_SAVED_SP_AT 56
#define G_SAVED_PC_AT 64
/* m.curg is one of these few words, depending on the version. */
#define THREAD_CURRENT_FIRST_AT 176
#define THREAD_CURRENT_TRIES 4
/* Of a goroutine whose stack pointer is not saved, we copy at most this much. */
#define GO_BLIND_COPY_BYTES (32ULL << 10)

INLINE __u64 current_goroutine(subject_t subject, __u64 thread, __u64 system)
{
	for (int i = 0; i < THREAD_CURRENT_TRIES; i++) {
		__u64 candidate = peek_word(subject, thread + THREAD_CURRENT_FIRST_AT + 8 * i);

		if (candidate && candidate != system &&
		    peek_word(subject, candidate + G_THREAD_AT) == thread)
			return candidate;
	}
	return 0;
}

/* The thread runs on the goroutine's stack. Its own is of interest only if C there called Go. */
INLINE void plan_on_goroutine(struct stack_plan *plan, subject_t subject, __u64 system)
{
	__u64 parked = peek_word(subject, system + G_SAVED_SP_AT);

	plan->spans[PIECE_TASK].sp = plan->spans[PIECE_THREAD].sp;
	/*
	 * A call from C starts by saving, at that place, where the system stack was parked before.
	 */
	plan->spans[PIECE_THREAD].sp =
		peek_word(subject, parked) - parked < GO_STACK_MAX_BYTES ? parked : 0;
}

/* Leaves the plan as it is unless the thread serves a goroutine. */
VERIFIED_ONCE int find_go_stacks(struct workspace *space, struct reader *reader, subject_t subject)
{
	if (!has_reader(GO_READER) || !space)
		return 0;
	struct stack_plan *plan = &space->plan;
	struct stack_span *task = &plan->spans[PIECE_TASK];
	__u64 running = peek_word(subject, space->thread_pointer + ARCH_TLS_LAST_WORD_AT);
	__u64 thread = running ? peek_word(subject, running + G_THREAD_AT) : 0;
	__u64 system = thread ? peek_word(subject, thread) : 0;

	if (!system || peek_word(subject, system + G_THREAD_AT) != thread)
		return 0;
	__u64 goroutine = current_goroutine(subject, thread, system), *bounds = space->words;

	if (!goroutine || peek(subject, bounds, 2 * sizeof(*bounds), goroutine) ||
	    bounds[1] - bounds[0] > GO_STACK_MAX_BYTES)
		return 0;
	task->top = bounds[1];
	if (plan->spans[PIECE_THREAD].sp - bounds[0] < bounds[1] - bounds[0]) {
		plan_on_goroutine(plan, subject, system);
		return 0;
	}
	task->sp = peek_word(subject, goroutine + G_SAVED_SP_AT);
	/* To call the vDSO, a goroutine borrows the system stack and saves nothing. */
	if (running == goroutine || task->sp - bounds[0] >= bounds[1] - bounds[0])
		task->sp = bounds[1] - bounds[0] > GO_BLIND_COPY_BYTES ?
				   bounds[1] - GO_BLIND_COPY_BYTES :
				   bounds[0] + ARCH_RED_ZONE_BYTES;
	else
		plan->task_pc = peek_word(subject, goroutine + G_SAVED_PC_AT);
	return 0;
}
