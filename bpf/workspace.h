/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The state that the phases of sending a stack share. It lies in map memory, for two reasons: a BPF
 * stack is too small for it, and the verifier does not track what is stored in a map, so it need
 * not follow each phase's outcomes through the next.
 */
#pragma once

#include "reader.h"
#include "script.h"

#define WORKSPACE_WORDS 16
#define WORKSPACE_BLOCK_BYTES 256
/* A thread's own storage has no room for more. */
#ifndef WINDOW_BYTES
#define WINDOW_BYTES 512
#endif

/* The live part of one stack. It is absent if sp is 0, and a top of 0 is yet to be found. */
struct stack_span {
	__u64 sp, top;
};

/* Which stacks the thread uses. Readers amend this. */
struct stack_plan {
	struct stack_span spans[PIECE_KIND_COUNT];
	struct stack_span
		skipped; /* a runtime's own data in the thread's stack, not worth a copy */
	__u64 task_pc; /* if not 0, the return address that belongs just below the task's sp */
	__u64 task_link; /* if not 0, the task's link register, which goes below that */
};

/* How far a copy into the ring has come. */
struct copy_progress {
	__u64 address, size; /* what is left of the current piece or part */
	__u64 offset; /* where that goes in the record */
	__u64 next; /* the index of the piece or part that follows */
};

/* A copy of a stretch of the target's memory, which serves several frames; see cover(). */
struct window {
	__u64 start, size;
	__u8 bytes[WINDOW_BYTES];
};

/* See runtime/shortcuts.h. */
struct shortcut {
	__u32 check;
	__u32 sample; /* the low bits of the time of the last that used it */
	__u64 key, address; /* these three are as in a script_frame */
	__u32 position;
	__u16 age, uses_left; /* in samples */
};

struct workspace {
	struct stack_record record; /* its registers are set before the readers run */
	struct stack_plan plan;
	__u64 thread_pointer, thread_block; /* see machine.h */

	struct reader_key reader_key; /* of the reader that is running */
	__u64 frames_left; /* that it may still read */
	struct script_chunk chunk;
	struct code_description code; /* of the frame that is being read */
	__u64 fingerprint; /* if it is not 0, that code is to get a memo */
	struct code_memo memo;
	__u64 addresses; /* if it is not 0, the frame's shortcut is to be checked */
	__u64 shortcut_set;
	struct shortcut shortcut;
	__u64 kept[WORKSPACE_WORDS]; /* a reader's for a whole walk; unlike walk.own, not sent */
	__u64 words[WORKSPACE_WORDS]; /* free for a reader's use within one call */
	__u8 block[WORKSPACE_BLOCK_BYTES + 8]; /* the start of one structure; see peek_block() */

	struct copy_progress copying;
	__u64 pending_return, trampoline; /* for restore_callers() */

	struct window windows[2]; /* the reader's; they are empty as a walk starts */
};
