/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Lowers the sampling rate of one process whose samples cost too much, and keeps its weights true.
 *
 * The timer goes on ticking at the full rate. Each tick that finds the process running allows us
 * some time, and what its samples take beyond that is a debt. Ticks come in blocks, of which one
 * tick, chosen at random, is sampled and weighs as much as the whole block. The larger the debt is
 * when a block begins, the longer the block. Its length is thus fixed before anything in it is
 * seen, so costly stacks get the same share as they would at the full rate.
 *
 * For example, 2% at 99 Hz allows 0.2 ms a tick. If a sample takes 1 ms, blocks settle at 5 ticks.
 */
#pragma once

#include "types.h"

/* The debt, in ticks' allowances, that is let pass: a first sample has names to send as well. */
#define THROTTLE_SLACK_TICKS 16
/* A block pays off this fraction of the rest. */
#define THROTTLE_DAMPING 2
#define THROTTLE_MAX_TICKS 1000

struct throttle {
	__u64 debt_ns;
	__u16 block_ticks, ticks_left;
	__u16 chosen; /* the value of ticks_left at which the sample is taken */
	__u16 unused;
};

/* Returns how many ticks this one's sample stands for, or 0 if it is to be skipped. */
INLINE __u32 throttle_tick(struct throttle *throttle, __u64 allowed_ns, __u32 random)
{
	/* CPUs share this without a lock. A race can lose a tick, but leaves a valid block. */
	struct throttle next = *throttle;

	if (!next.ticks_left) {
		__u64 owed = next.debt_ns / allowed_ns;
		__u64 ticks = owed > THROTTLE_SLACK_TICKS ?
				      1 + (owed - THROTTLE_SLACK_TICKS) / THROTTLE_DAMPING :
				      1;

		next.block_ticks = ticks < THROTTLE_MAX_TICKS ? ticks : THROTTLE_MAX_TICKS;
		next.ticks_left = next.block_ticks;
		next.chosen = random % next.block_ticks;
	}
	next.ticks_left--;
	next.debt_ns -= next.debt_ns < allowed_ns ? next.debt_ns : allowed_ns;
	*throttle = next;
	return next.ticks_left == next.chosen ? next.block_ticks : 0;
}

INLINE void throttle_charge(struct throttle *throttle, __u64 took_ns)
{
	throttle->debt_ns += took_ns;
}
