/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Applies throttle.h to a program that runs from a perf event. */
#pragma once

#include "overhead.h"
#include "throttle.h"

/* Processes that share an entry share a rate, and their weights are still true. */
#define THROTTLE_COUNT 4096

/* What each tick allows us; 0 for no limit. */
const volatile __u64 tick_allowed_ns;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, THROTTLE_COUNT);
	__type(key, __u32);
	__type(value, struct throttle);
} throttles SEC(".maps");

INLINE struct throttle *current_throttle(void)
{
	__u32 index = (bpf_get_current_pid_tgid() >> 32) % THROTTLE_COUNT;

	return tick_allowed_ns ? bpf_map_lookup_elem(&throttles, &index) : NULL;
}

/* Returns how many ticks this one's sample stands for, or 0 if it is to be skipped. Global, so
 * that the verifier does not follow its outcomes through the rest of the program. */
__attribute__((noinline)) int count_tick(void)
{
	struct throttle *throttle = current_throttle();
	int ticks = throttle ? throttle_tick(throttle, tick_allowed_ns, bpf_get_prandom_u32()) : 1;

	__sync_fetch_and_add(&control.spent.ticks, 1);
	if (!ticks)
		__sync_fetch_and_add(&control.spent.skipped_ticks, 1);
	return ticks;
}

NOINLINE void charge_sample(__u64 began_ns)
{
	__u64 took_ns = count_timed_run(began_ns, TIME_EVERY_RUN);
	struct throttle *throttle = current_throttle();

	if (throttle)
		throttle_charge(throttle, took_ns);
}
