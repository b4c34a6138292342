/* Names for JIT code over time, from the lines of a perf map: START SIZE name. */
#pragma once

#include "base/base.h"

struct perf_map;

struct perf_map *perf_map_new(void);
void perf_map_free(struct perf_map *map);

/*
 * Takes the whole lines in text, which were written after since_ns, and returns how many bytes they
 * fill. A half-written line waits for the next call.
 */
size_t perf_map_feed(struct perf_map *map, const char *text, size_t size, uint64_t since_ns);

/*
 * The name that covered address at time_ns, or NULL. The map owns it. Runtimes write late, so the
 * first name for an address also holds for the time before it.
 */
const char *perf_map_find(const struct perf_map *map, uint64_t address, uint64_t time_ns);

/* Lines that were malformed, or beyond the limit. */
uint64_t perf_map_bad_lines(const struct perf_map *map);
