/* The lines of a perf map: START SIZE name. */
#pragma once

#include "jit/index.h"

struct perf_map {
	struct jit_index *index;
	uint64_t bad_lines; /* malformed, or beyond the limit */
};

/*
 * Takes the whole lines in text, which were written after since_ns, and returns how many bytes they
 * fill. A half-written line waits for the next call, unless no more can come.
 */
size_t perf_map_feed(struct perf_map *map, const char *text, size_t size, uint64_t since_ns,
		     bool is_final);
