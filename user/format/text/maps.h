/* A one-liner's map, in bpftrace's layout. */
#pragma once

#include "expr/oneliner.h"
#include "report/report.h"

void map_write(const struct oneliner_map *map, const struct report *report, FILE *out);
