/*
 * A survivor is a block that was not freed while its window was open. Most are freed later, unseen.
 * This looks at them from outside the process, and decides which are still held.
 */
#pragma once

#include "runtime/allocation.h"
#include "source/memory/ledger.h"

/* How to look into one process. */
struct inspector {
	pid_t tid;
	const struct runtime_allocation *runtime; /* whose pools it has, or NULL */
	const struct pool_layout *pools;
	uint64_t next_address; /* of the block at which the next check goes on */
};

/*
 * Takes each new survivor's print, which is a hash of some of its contents, and its header. Their
 * frees must still be seen meanwhile.
 */
void survivors_take_prints(struct ledger *ledger, const struct inspector *inspector);
/* Looks again at up to max_count blocks. It gives up the free ones, and marks the changed. */
void survivors_check(struct ledger *ledger, struct inspector *inspector, size_t max_count);

/* What a site holds, as far as one can tell. */
struct holding {
	struct site *site;
	struct summary blocks; /* by size */
	double bytes, variance;
	double sampled_bytes; /* the part that stands for gaps */
	bool recycles; /* many of its blocks take the place of older ones, or are freed in time */
	double survivor_bytes; /* the part that has outlived a window */
	bool is_estimated;
	bool turns_over; /* its blocks are freed without a trace, so its past levels are unknown */
	float curve[CURVE_POINTS];
	uint64_t births[CURVE_POINTS]; /* of those blocks, by the point of the curve that follows */
};

typedef VEC(struct holding) holding_vec;

/* For each site that holds anything. growth_bytes is by how much the process has really grown. */
holding_vec survivors_judge(struct ledger *ledger, int64_t growth_bytes, uint64_t time_ns);
void holdings_free(holding_vec *holdings);
