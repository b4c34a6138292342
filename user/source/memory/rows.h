/* Writes what an account knows into the rows of its job's batch. */
#pragma once

#include "source/memory/account.h"

/* The sums of a reading, over its accounts. */
struct reading_totals {
	uint64_t held_bytes, growing_bytes;
	uint64_t unjudged_bytes; /* their trend is not known */
	uint64_t replacing_bytes; /* these rose, but the process did not grow with them */
	bool may_accuse_cache; /* something grows in a process whose frees are not all seen */
};

/* What has been allocated since the last call. run_start_ns is when the job began. */
void rows_add_allocated(struct account *account, uint64_t run_start_ns);
/* What is held now. The batch must have begun a reading. */
void rows_add_held(struct account *account, uint64_t run_start_ns, struct reading_totals *totals);
