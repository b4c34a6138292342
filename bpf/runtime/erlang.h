/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * An Erlang process runs on a stack inside its own heap, and calls the emulator's C on the
 * thread's. Under +JPperf its frames form a chain of frame pointers that ends in zero. C has saved
 * the start of that chain somewhere, so we look for it; the unwinder later finds it by the rules,
 * and a wrong guess here only cuts the stack.
 */
#pragma once

#include "machine.h"

#define ERLANG_FRAME_MAX_BYTES (16ULL << 10)
/* Mappings of generated code lie far closer together than this. */
#define ERLANG_CODE_SPAN_BYTES (1ULL << 38)
/* The emulator's registers take more than this of the thread's stack, above all calls of C. */
#define ERLANG_REGISTERS_BYTES (16ULL << 10)
#define ERLANG_SEARCH_MAX_STEPS 1536
#define ERLANG_THREAD_STACK_MAX_BYTES (8ULL << 20)

/* One loop tries the words and follows their chains, for nested loops would take more BPF stack. */
struct erlang_search {
	subject_t subject;
	__u64 slot, sp; /* on the thread's stack: where we look, and the end of that */
	__u64 first_fp, fp;
	__u64 last_pc; /* 0 at the start of a chain */
	__u64 top; /* of the chain that starts at first_fp; 0 if there is none */
};

/* 1_scheduler, or erts_sched_1 since OTP 26. */
INLINE bool is_erlang_scheduler(subject_t subject)
{
	const __u64 *name = (const __u64 *)task_of(subject)->comm;
	__u64 first = name[0], second = name[1];

	if (first == 0x6863735f73747265) /* erts_sch */
		return true;
	if ((__u8)(first - '1') > 8)
		return false;
	for (int i = 1; i <= 4; i++)
		if ((first >> 8 * i | second << (64 - 8 * i)) == 0x6c7564656863735f) /* _schedul */
			return true;
	return false;
}

INLINE long try_next_slot(struct erlang_search *search)
{
	search->slot -= 8;
	search->top = search->last_pc = 0;
	if (search->slot - search->sp > ERLANG_THREAD_STACK_MAX_BYTES)
		return 1;
	search->first_fp = search->fp = peek_word(search->subject, search->slot);
	return 0;
}

static long follow_erlang_frame(__u32 index, struct erlang_search *search)
{
	__u64 fp = search->fp, last_pc = search->last_pc;
	struct {
		__u64 fp, pc;
	} frame;

	/* Terms have tags in their lowest bits. */
	if ((fp & 7) || !(fp >> 32) || fp >> 47 ||
	    peek(search->subject, &frame, sizeof(frame), fp) || !(frame.pc >> 32) ||
	    (last_pc && frame.pc - last_pc + ERLANG_CODE_SPAN_BYTES > 2 * ERLANG_CODE_SPAN_BYTES))
		return try_next_slot(search);
	if (!frame.fp && last_pc) {
		search->top = fp + sizeof(frame);
		return 1;
	}
	if (frame.fp - fp - sizeof(frame) > ERLANG_FRAME_MAX_BYTES)
		return try_next_slot(search);
	/* If this is the last round, the stack is deep, and gets all that may be copied. */
	search->top = ~0ULL;
	search->fp = frame.fp;
	search->last_pc = frame.pc;
	return 0;
}

/* Sets first_fp and top. Of the words that look right, that nearest the call of C is not stale. */
INLINE void find_erlang_stack(struct erlang_search *search)
{
	struct task_struct *task = task_of(search->subject);

	search->first_fp = search->fp = frame_pointer(user_registers(task));
	search->slot = thread_pointer(task) - ERLANG_REGISTERS_BYTES;
	/* Some verifiers would go round the loop once more for each value that they know. */
	search->top = search->last_pc = control.zero;
	bpf_loop(ERLANG_SEARCH_MAX_STEPS, follow_erlang_frame, search, 0);
}
