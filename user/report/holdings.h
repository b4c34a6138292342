/*
 * The facts of a row of memory. All are in bytes, and add up when rows are merged. They belong to a
 * reading of the report's levels, if it has any, and the next reading replaces them.
 */
#pragma once

#define FACTS_MEMORY "memory"

/* How much of the row's memory has kept growing, and how much has not. The rest was held too
 * briefly to tell. */
#define MEMORY_GROWING "growing_bytes"
#define MEMORY_STEADY "steady_bytes"
/* The mean growth, of what is growing. */
#define MEMORY_RATE "bytes_per_second"
/* By how much an estimate may be wrong, at about 95% confidence. */
#define MEMORY_ERROR "error_bytes"
/* held_N is what the row held after N of so many equal parts of the run. */
#define MEMORY_HELD_FORMAT "held_%d"
#define MEMORY_HELD_COUNT 8
