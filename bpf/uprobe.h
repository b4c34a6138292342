/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What every uprobe program needs. They may sleep, and so can read pages that are not in memory
 * yet. */
#pragma once

#define SOURCE_MAY_SLEEP
#include "sums.h"

/* Always false, but the compiler cannot know. */
#define NEVER (settings.job == ~0U)

/*
 * Every uprobe program starts with this. From Linux 6.13, a program with a large frame gets a stack
 * that belongs to the CPU, which two threads then share when one is preempted; that can panic the
 * kernel. A program that holds a tail call keeps its own stack. The kernel notes the call before it
 * finds that it is never made, so it needs no program array, which a sleeping program may not use.
 */
INLINE void keep_own_stack(void *context)
{
	if (NEVER)
		bpf_tail_call(context, NULL, 0);
}

INLINE bool source_is_in_kernel(const struct source_context *source)
{
	return false;
}

/* The commonest queries fit on our stack, which saves looking for the thread's space. */
struct small_scratch {
	struct event event;
	__u8 cells[64];
};

INLINE bool is_small(void)
{
	return settings.sums_in_kernel && settings.program.step_count <= 2 &&
	       settings.program.cell_bytes <= sizeof(((struct small_scratch *)0)->cells);
}
