/*
 * A span is a stretch of time in which a process's allocations were recorded, and a gap is one in
 * which they were not. Both are measured in the process's own time: its CPU time, less what the
 * probes took. That keeps pace with its allocations whether it is busy, idle or starved of CPU.
 */
#pragma once

#include "base/vec.h"

/* Bounds on what a trap costs in the target, as multiples of its price. */
#define SCALE_MIN 0.5
#define SCALE_MAX 3.0

struct span {
	uint32_t number; /* from 0, without holes */
	uint64_t own_ns;
	uint64_t doubt_ns; /* how wrong that may be, since the cost of a probe is an estimate */
	uint64_t trap_ns; /* the price of its probes' traps */
	bool is_paced; /* a lead-in has helped to measure it; see pace.h */
	uint64_t gap_ns; /* before it */
	/* If a window closed with it: for how long frees were seen, which is somewhat longer. */
	uint64_t watched_ns;
};

typedef VEC(struct span) span_vec;
