/* Processes that die of a signal. It has no options. */
#pragma once

#include "collect/job.h"

/* The whole of a usual stack of 8 MiB that has overflowed. */
#define CRASH_STACK_BYTES (9 * MIB)

extern const struct source source_crash;

/* Adds the stack, and the keys pid, tid and comm. */
void crash_complete_query(struct query *query);
