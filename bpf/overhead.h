/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Measures the time that our programs take from the target's threads. The kernel can do that too,
 * but only by timing every BPF program on the machine.
 *
 * A program calls overhead_begin() once it knows that the event is the target's, and overhead_end()
 * before it returns. Reading the clock twice would double the cost of a light program, so only a
 * random few of its runs are timed, and each stands for the others.
 */
#pragma once

#include "filter.h"

/* How many runs a timed run stands for. */
#define TIME_EVERY_RUN 1
#define TIME_SOME_RUNS 32
/* For a program that is light unless it copies stacks. */
#define TIME_USUAL (settings.stack_max_bytes ? TIME_EVERY_RUN : TIME_SOME_RUNS)

/* A light run that took longer was interrupted, and one that took longer than that was preempted
 * or slept. */
#define LIGHT_RUN_MAX_NS 20000
#define SWITCH_NS (1ULL << 32)

/* In programs that can leave their CPU, this clock leaps by SWITCH_NS whenever they do. */
INLINE __u64 overhead_clock_ns(void)
{
#ifdef SOURCE_MAY_SLEEP
	struct task_struct *task = (void *)bpf_get_current_task();

	return (BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw)) * SWITCH_NS +
	       bpf_ktime_get_ns();
#else
	return bpf_ktime_get_ns();
#endif
}

/* Returns 0 if this run is not timed. */
NOINLINE __attribute__((unused)) __u64 overhead_begin(__u32 runs)
{
	return runs == TIME_EVERY_RUN || !(bpf_get_prandom_u32() % TIME_SOME_RUNS) ?
		       overhead_clock_ns() :
		       0;
}

NOINLINE __u64 count_timed_run(__u64 began_ns, __u32 runs)
{
	__u64 took_ns = overhead_clock_ns() - began_ns;

	if (took_ns >= SWITCH_NS)
		return 0;
	if (runs != TIME_EVERY_RUN && took_ns > LIGHT_RUN_MAX_NS)
		took_ns = LIGHT_RUN_MAX_NS;
	__sync_fetch_and_add(&control.spent.program_ns, took_ns * runs);
	return took_ns;
}

/* Returns how long the run took, or 0 if that is unknown. */
INLINE __u64 overhead_end(__u64 began_ns, __u32 runs)
{
	return began_ns ? count_timed_run(began_ns, runs) : 0;
}

/* For a uprobe program that began with TIME_USUAL. The loader adds the cost of the trap. */
INLINE void overhead_end_probe(__u64 began_ns)
{
	if (!began_ns)
		return;
	count_timed_run(began_ns, TIME_USUAL);
	__sync_fetch_and_add(&control.spent.probe_hits, TIME_USUAL);
}
