/* A one-liner's map, in bpftrace's layout. */
#pragma once

#include "expr/oneliner.h"
#include "report/report.h"

/* Writes only the top_count largest entries, unless that is 0. */
void map_write(const struct oneliner_map *map, const struct report *report, size_t top_count,
	       FILE *out);
