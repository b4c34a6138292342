#include "report/summary.h"

#include "bucket.h"

int bucket_of(wide_int value)
{
	return value < 0 ? -bucket_of_magnitude(-value) : bucket_of_magnitude(value);
}

static wide_int least_magnitude(int index)
{
	return index < BUCKET_EXACT_BELOW ? index : (wide_int)(16 + index % 16) << (index / 16 - 1);
}

wide_int bucket_low(int index)
{
	return index < 0 ? 1 - least_magnitude(1 - index) : least_magnitude(index);
}

wide_int bucket_high(int index)
{
	return -bucket_low(-index);
}

void summary_free(struct summary *summary)
{
	vec_free(&summary->buckets);
}

struct summary summary_of(wide_int value, uint64_t count, struct bucket *storage)
{
	*storage = (struct bucket){ bucket_of(value), count };
	return (struct summary){ value * count, value, value, count, { storage, 1, 0 } };
}

void summary_add(struct summary *summary, const struct summary *more)
{
	if (!more->count)
		return;
	summary->min = summary->count ? MIN(summary->min, more->min) : more->min;
	summary->max = summary->count ? MAX(summary->max, more->max) : more->max;
	summary->sum += more->sum;
	summary->count += more->count;
	vec_each(&more->buckets, bucket) {
		size_t rank = vec_rank(&summary->buckets, index, bucket->index);

		if (rank && summary->buckets.items[rank - 1].index == bucket->index)
			summary->buckets.items[rank - 1].count += bucket->count;
		else
			vec_insert(&summary->buckets, rank, *bucket);
	}
}

wide_int summary_percentile(const struct summary *summary, unsigned int percent)
{
	wide_int wanted = ((wide_int)summary->count * percent + 99) / 100, seen = 0;

	vec_each(&summary->buckets, bucket) {
		seen += bucket->count;
		if (seen < wanted)
			continue;
		wide_int middle = (bucket_low(bucket->index) + bucket_high(bucket->index)) / 2;

		return MAX(summary->min, MIN(summary->max, middle));
	}
	return summary->max;
}
