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
#define G_SAVED_LINK_AT (G_SAVED_SP_AT + GOBUF_LINK_AT)
/* m.curg is one of these few words, depending on the version. */
#define THREAD_CURRENT_FIRST_AT 176
#define THREAD_CURRENT_TRIES 4
/* Of a goroutine whose stack pointer is not saved, we copy at most this much. */
#define GO_BLIND_COPY_BYTES (32ULL << 10)
/* A thread's first function may keep this much above the top of its stack. */
#define GO_STACK_TOP_SLACK_BYTES 64

/*
 * Go's code keeps the running g in a register, and where C may run, in a thread-local word too. A
 * call from C saves where the system stack was parked before, so far above where it is parked now.
 */
#ifdef ARCH_IS_X86_64
#define GO_THREAD_LOCAL_G_AT (-8)
#define GO_PARKED_BEFORE_AT 0
#else
#define GO_THREAD_LOCAL_G_AT 16
#define GO_PARKED_BEFORE_AT 16
#endif

/* The m that a g is running on, or 0 if it is no g. */
INLINE __u64 thread_of_g(subject_t subject, __u64 g)
{
	__u64 thread = g ? peek_word(subject, g + G_THREAD_AT) : 0;
	__u64 system = thread ? peek_word(subject, thread) : 0;

	return system && peek_word(subject, system + G_THREAD_AT) == thread ? thread : 0;
}

INLINE __u64 running_g(const struct workspace *space, subject_t subject)
{
#ifndef ARCH_IS_X86_64
	/* Here, a program without C has no thread-local word. */
	if (thread_of_g(subject, space->record.registers[GO_G_REGISTER]))
		return space->record.registers[GO_G_REGISTER];
#endif
	return peek_word(subject, space->thread_pointer + GO_THREAD_LOCAL_G_AT);
}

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
INLINE void plan_on_goroutine(struct workspace *space, subject_t subject, __u64 system)
{
	struct stack_plan *plan = &space->plan;
	__u64 parked = peek_word(subject, system + G_SAVED_SP_AT);

	plan->spans[PIECE_TASK].sp = plan->spans[PIECE_THREAD].sp;
	plan->spans[PIECE_THREAD].sp =
		space->thread_pointer && peek_word(subject, parked + GO_PARKED_BEFORE_AT) - parked <
						 GO_STACK_MAX_BYTES ?
			parked :
			0;
}

/* Leaves the plan as it is unless the thread serves a goroutine. */
VERIFIED_ONCE int find_go_stacks(struct workspace *space, struct reader *reader, subject_t subject)
{
	if (!has_reader(GO_READER) || !space)
		return 0;
	struct stack_plan *plan = &space->plan;
	struct stack_span *task = &plan->spans[PIECE_TASK];
	__u64 running = running_g(space, subject), thread = thread_of_g(subject, running);

	if (!thread)
		return 0;
	__u64 system = peek_word(subject, thread);

	/* Without a thread pointer, only the runtime knows where in its heap this stack ends. */
	if (!space->thread_pointer) {
		struct stack_span *own = &plan->spans[PIECE_THREAD];

		own->top = peek_word(subject, system + G_STACK_TOP_AT) + GO_STACK_TOP_SLACK_BYTES;
		own->top = own->top - own->sp < GO_BLIND_COPY_BYTES ? own->top : 0;
	}
	__u64 goroutine = current_goroutine(subject, thread, system), *bounds = space->words;

	if (!goroutine || peek(subject, bounds, 2 * sizeof(*bounds), goroutine) ||
	    bounds[1] - bounds[0] > GO_STACK_MAX_BYTES)
		return 0;
	task->top = bounds[1];
	if (plan->spans[PIECE_THREAD].sp - bounds[0] < bounds[1] - bounds[0]) {
		plan_on_goroutine(space, subject, system);
		return 0;
	}
	task->sp = peek_word(subject, goroutine + G_SAVED_SP_AT);
	/* To call the vDSO, a goroutine borrows the system stack and saves nothing. */
	if (running == goroutine || task->sp - bounds[0] >= bounds[1] - bounds[0]) {
		task->sp = bounds[1] - bounds[0] > GO_BLIND_COPY_BYTES ?
				   bounds[1] - GO_BLIND_COPY_BYTES :
				   bounds[0] + ARCH_RED_ZONE_BYTES;
		return 0;
	}
	plan->task_pc = peek_word(subject, goroutine + G_SAVED_PC_AT);
	if (!ARCH_CALL_PUSH_BYTES)
		plan->task_link = peek_word(subject, goroutine + G_SAVED_LINK_AT) ?:
					  peek_word(subject, goroutine + G_SAVED_LINK_AT + 8);
	return 0;
}
