/* Turns the agent's cumulative metrics into their changes since the last push. */
#pragma once

#include "base/intern.h"

struct metric;
struct metric_point;

/* The points of one push. */
struct pushed_points {
	struct interner identities;
	u32_vec firsts; /* for each identity, where its numbers start */
	VEC(double) numbers; /* a point's value, and then the counts of its buckets */
	uint64_t unix_ns;
};

/* Zeroed, nothing has been pushed. */
struct deltas {
	struct pushed_points last, current;
};

void deltas_free(struct deltas *deltas);
/* Begins a push. Points that the one before did not have are forgotten. */
void deltas_begin(struct deltas *deltas, uint64_t now_unix_ns);
/* Subtracts from a counter's or histogram's point what the last push said, and moves its start. */
void deltas_subtract(struct deltas *deltas, const struct metric *metric,
		     struct metric_point *point);
