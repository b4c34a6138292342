/*
 * The part of bpftrace's language that maps onto queries:
 *	PROBE /PREDICATE/ { @map[KEYS] = AGGREGATE; }
 */
#pragma once

#include "expr/query.h"

#define ONELINER_MAX_JOBS 32

enum oneliner_probe {
	PROBE_USDT,
	PROBE_PROFILE,
	PROBE_ENTRY,
	PROBE_RETURN,
};

enum aggregate {
	AGGREGATE_COUNT,
	AGGREGATE_SUM,
	AGGREGATE_AVG,
	AGGREGATE_MIN,
	AGGREGATE_MAX,
	AGGREGATE_STATS,
	AGGREGATE_HIST,
	AGGREGATE_LHIST,
};

struct oneliner_map {
	char *name; /* with its @ */
	enum aggregate aggregate;
	/*
	 * The arguments of lhist(). The number of the bucket is the query's last key: 0 for values
	 * below low, 1 for the first step, and so on.
	 */
	int64_t low, high, step;
	/*
	 * One letter for each key, in the order typed: 'e' for an expression, which is the query's
	 * next key, 'u' for ustack and 'k' for kstack.
	 */
	char shape[QUERY_MAX_KEYS + 1];
	uint64_t frame_limit; /* 0: none */
};

/* One statement at one probe. */
struct oneliner_job {
	enum oneliner_probe probe;
	char *pattern;
	uint64_t period_ns;
	struct query query;
	size_t map;
};

struct oneliner {
	VEC(struct oneliner_map) maps;
	VEC(struct oneliner_job) jobs;
};

/* Returns false on error, and leaves the message in parser. */
bool oneliner_parse(struct expr_parser *parser, struct oneliner *oneliner);
void oneliner_free(struct oneliner *oneliner);

/* The number of buckets of an lhist() between its bounds. */
static inline int64_t oneliner_lines(const struct oneliner_map *map)
{
	return (int64_t)MIN(((wide_int)map->high - map->low + map->step - 1) / map->step,
			    INT64_MAX);
}
