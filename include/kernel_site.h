/* SPDX-License-Identifier: BSD-2-Clause */
/* What kernel and loader share about a probe on a tracepoint or on a kernel function. */
#pragma once

#include "program.h"

/* Programs that can be under way on one CPU: a thread's, interrupts', and those preempted. */
#define KERNEL_SCRATCH_COUNT 6
/* In the site of an event, the number of the probe lies above that of a system call. */
#define KERNEL_SITE_SHIFT 16
/* A system call's tracepoints offer its number as the argument that follows its own. */
#define SYSCALL_ID_SLOT 6

enum site_kind {
	SITE_TRACEPOINT,
	SITE_SYSCALL_ENTRY,
	SITE_SYSCALL_EXIT,
	SITE_FUNCTION_ENTRY,
	SITE_FUNCTION_RETURN,
};

struct kernel_site {
	__u32 number;
	__u8 kind;
	__u8 role; /* an enum span_role, or 0 if each hit is an event */
	__u8 is_kprobe; /* its arguments are in registers, and not in an array */
	__u8 pairs_calls; /* its spans last from a function's entry to that call's return */
	__u8 argument_count;
	__u8 formats[ARGUMENT_MAX_COUNT + 1]; /* as in cell.h, by input; 0 if there is none */
};

/*
 * Where the kernel's preempt_count is, which says whether a CPU is in an interrupt. It is at
 * `offset` from the current task, or else from the CPU's run queue.
 */
struct preempt_count_place {
	__s64 offset;
	__u32 task_cfs_rq_at, cfs_rq_rq_at; /* the way to the run queue; 0 if it is not needed */
	__u32 hardirq_shift; /* of the count of hard interrupts; that of NMIs lies above it */
};

struct kernel_cpu {
	__u64 preempt_count_address; /* once it is known */
	__u64 in_interrupts; /* hits that were left out for that reason */
	__u64 owners[KERNEL_SCRATCH_COUNT]; /* who uses each scratch; 0 if it is free */
};
