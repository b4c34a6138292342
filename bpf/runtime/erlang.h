/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * An Erlang process runs on a stack inside its own heap, and calls the emulator's C on the
 * thread's. Under +JPperf its frames form a chain of frame pointers that ends in zero. C has saved
 * the start of that chain somewhere, so we look for it; the unwinder later finds it by the rules,
 * and a wrong guess here only cuts the stack.
 */
#pragma once

#include "runtime/erlang/settings.h"
#include "runtime/toolkit.h"

#define ERLANG_FRAME_MAX_BYTES (16ULL << 10)
/* Mappings of generated code lie far closer together than this. */
#define ERLANG_CODE_SPAN_BYTES (1ULL << 38)
/* The emulator's registers take more than this of the thread's stack, above all calls of C. */
#define ERLANG_REGISTERS_BYTES (16ULL << 10)
#define ERLANG_SEARCH_MAX_STEPS 1536
#define ERLANG_THREAD_STACK_MAX_BYTES (8ULL << 20)

/* One loop tries the words and follows their chains, for nested loops would take more BPF stack. */
struct erlang_search {
	__u64 slot, sp; /* the word of the thread's stack that is being tried, and the last one */
	__u64 first_fp, fp;
	__u64 last_pc; /* 0 at the start of a chain */
	__u64 top; /* of the chain that starts at first_fp; 0 if there is none */
};

struct erlang_work {
	struct erlang_search *search;
	subject_t subject;
};

INLINE long try_next_slot(struct erlang_search *search, subject_t subject)
{
	search->slot -= 8;
	search->top = search->last_pc = 0;
	if (search->slot - search->sp > ERLANG_THREAD_STACK_MAX_BYTES)
		return 1;
	search->first_fp = search->fp = peek_word(subject, search->slot);
	return 0;
}

static long follow_erlang_frame(__u32 index, struct erlang_work *work)
{
	struct erlang_search *search = work->search;
	__u64 fp = search->fp, last_pc = search->last_pc;
	struct {
		__u64 fp, pc;
	} frame;

	/* Terms have tags in their lowest bits. */
	if ((fp & 7) || !(fp >> 32) || fp >> ARCH_USER_ADDRESS_BITS ||
	    peek(work->subject, &frame, sizeof(frame), fp) || !(frame.pc >> 32) ||
	    (last_pc && frame.pc - last_pc + ERLANG_CODE_SPAN_BYTES > 2 * ERLANG_CODE_SPAN_BYTES))
		return try_next_slot(search, work->subject);
	if (!frame.fp && last_pc) {
		search->top = fp + sizeof(frame);
		return 1;
	}
	if (frame.fp - fp - sizeof(frame) > ERLANG_FRAME_MAX_BYTES)
		return try_next_slot(search, work->subject);
	/* If this is the last round, the stack is deep, and gets all that may be copied. */
	search->top = ~0ULL;
	search->fp = frame.fp;
	search->last_pc = frame.pc;
	return 0;
}

/*
 * It tries the frame pointer, and then each word of the thread's stack from the outermost inward,
 * because words further in may be left over from earlier calls.
 */
VERIFIED_ONCE int find_erlang_stack(struct workspace *space, struct reader *reader,
				    subject_t subject)
{
	if (!has_reader(ERLANG_READER) || !space)
		return 0;
	struct erlang_search *search = (void *)space->words;

	*search = (struct erlang_search){ .slot = space->thread_pointer - ERLANG_REGISTERS_BYTES,
					  .sp = space->plan.spans[PIECE_THREAD].sp,
					  .first_fp = space->record.registers[REG_FP],
					  .fp = space->record.registers[REG_FP] };
	bpf_loop(ERLANG_SEARCH_MAX_STEPS, follow_erlang_frame,
		 &(struct erlang_work){ search, subject }, 0);
	bool is_on_it = search->first_fp - search->sp <= ERLANG_FRAME_MAX_BYTES;

	if (search->top)
		space->plan.spans[PIECE_TASK] =
			(struct stack_span){ is_on_it ? search->sp : search->first_fp,
					     search->top };
	return 0;
}
