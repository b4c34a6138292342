/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A thread of a Go program has two stacks in use: its own, for the runtime and for C, and that of
 * the goroutine that it serves. The runtime's structures tell where the other one is. Only the few
 * members that Go's assembly and linker rely on have the same place in every version.
 */
#pragma once

#include "machine.h"

#define GO_STACK_MAX_BYTES (1ULL << 30)
#define G_THREAD_AT 48
#define G_SAVED_SP_AT 56
#define G_SAVED_PC_AT 64
/* The thread's current goroutine is one of these few words, depending on the version. */
#define THREAD_CURRENT_FIRST_AT 176
#define THREAD_CURRENT_TRIES 4
/* Of a goroutine whose stack pointer is not saved, we copy at most this much. */
#define GO_BLIND_COPY_BYTES (32ULL << 10)

struct go_stacks {
	__u64 goroutine_sp, goroutine_top;
	__u64 parked_sp; /* of the thread's own stack, if C that lies there has called Go */
	__u64 resume_pc; /* where the goroutine goes on, if its stack may not say */
};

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

/* Leaves stacks as it is unless the thread serves a goroutine. */
INLINE void find_go_stacks(subject_t subject, __u64 sp, struct go_stacks *stacks)
{
	__u64 running = possible_goroutine(subject), bounds[2];
	__u64 thread = running ? peek_word(subject, running + G_THREAD_AT) : 0;
	__u64 system = thread ? peek_word(subject, thread) : 0;

	if (!system || peek_word(subject, system + G_THREAD_AT) != thread)
		return;
	__u64 goroutine = current_goroutine(subject, thread, system);

	if (!goroutine || peek(subject, bounds, sizeof(bounds), goroutine) ||
	    bounds[1] - bounds[0] > GO_STACK_MAX_BYTES)
		return;
	if (sp - bounds[0] < bounds[1] - bounds[0]) {
		__u64 parked = peek_word(subject, system + G_SAVED_SP_AT);

		/* A call from C starts by saving there where the system stack was parked before. */
		if (peek_word(subject, parked) - parked < GO_STACK_MAX_BYTES)
			stacks->parked_sp = parked;
		stacks->goroutine_sp = sp;
	} else {
		__u64 saved = peek_word(subject, goroutine + G_SAVED_SP_AT);

		/* To call the vDSO, a goroutine borrows the system stack and saves nothing. */
		if (running == goroutine || saved - bounds[0] >= bounds[1] - bounds[0])
			saved = bounds[1] - bounds[0] > GO_BLIND_COPY_BYTES ?
					bounds[1] - GO_BLIND_COPY_BYTES :
					bounds[0] + ARCH_RED_ZONE_BYTES;
		else
			stacks->resume_pc = peek_word(subject, goroutine + G_SAVED_PC_AT);
		stacks->goroutine_sp = saved;
	}
	stacks->goroutine_top = bounds[1];
}
