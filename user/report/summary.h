/* The exact count, sum, minimum and maximum of values, and their histogram. Zeroed, it is empty. */
#pragma once

#include "base/vec.h"

struct bucket {
	int32_t index;
	uint64_t count;
};

struct summary {
	wide_int sum, min, max;
	uint64_t count;
	VEC(struct bucket) buckets; /* sorted, and only those in use */
};

/* value is any signed or unsigned 64-bit number. */
int bucket_of(wide_int value);
/* Both are inclusive. */
wide_int bucket_low(int index);
wide_int bucket_high(int index);

void summary_free(struct summary *summary);
void summary_add(struct summary *summary, const struct summary *more);
/* A summary of count equal values, which keeps its one bucket in storage. */
struct summary summary_of(wide_int value, uint64_t count, struct bucket *storage);

/* The midpoint of the bucket in which that share of the values is reached. */
wide_int summary_percentile(const struct summary *summary, unsigned int percent);
