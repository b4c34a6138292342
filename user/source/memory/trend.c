#include "source/memory/trend.h"

#define TREND_MIN_POINTS 4
/* It takes this many windows to learn whether a site's survivors are freed without a trace. */
#define TREND_MIN_WINDOWS 4
#define GROWING_MIN_BYTES 1024
#define GROWING_MIN_SIGMAS 3.5
/* An array that doubles holds a few blocks, and can stay as it is for half of the run. */
#define ARRAY_MAX_BLOCKS 4

static double highest(const float *curve, size_t first, size_t end)
{
	double level = 0;

	for (size_t i = first; i < end; i++)
		level = MAX(level, curve[i]);
	return level;
}

/*
 * A steady leak gains half of its level in the second half of its time, and a third in the last
 * third. We ask for well under those. A cache gains nothing once it is full.
 */
enum trend trend_of(const struct ledger *ledger, const struct holding *holding)
{
	uint64_t active_ns =
		ledger->last_allocation_ns - MIN(ledger->last_allocation_ns, ledger->start_ns);
	size_t first = 0, end = MIN(active_ns / ledger->step_ns + 1, CURVE_POINTS);
	double level = holding->bytes;

	if (holding->turns_over)
		return TREND_STEADY;
	while (first < end && holding->curve[first] <= 0)
		first++;
	size_t count = end - first;

	if (count < TREND_MIN_POINTS ||
	    (holding->survivor_bytes > level / 10 && ledger->closed_windows < TREND_MIN_WINDOWS))
		return TREND_UNKNOWN;
	double at_half = highest(holding->curve, first, first + count / 2);
	double at_two_thirds = highest(holding->curve, first, first + count * 2 / 3);
	bool may_be_array = holding->blocks.count <= ARRAY_MAX_BLOCKS;

	if (at_half > 0.75 * level || (!may_be_array && at_two_thirds > 0.9 * level))
		return TREND_STEADY;
	/* A sudden rise at the end may be work in progress. */
	if (at_two_thirds < 0.2 * level || level < GROWING_MIN_BYTES ||
	    level * level < GROWING_MIN_SIGMAS * GROWING_MIN_SIGMAS * holding->variance)
		return TREND_UNKNOWN;
	return TREND_GROWING;
}
