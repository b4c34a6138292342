/* Measures the CPU time that a changing set of processes uses. */
#pragma once

#include "base/vec.h"

struct metered_process {
	uint32_t pid;
	uint64_t own_ns, reaped_ns; /* the second is of the children that it has waited for */
};

/* A zeroed meter is ready for its first reading, which only sets the start. */
struct cpu_meter {
	VEC(struct metered_process) processes; /* at the last reading, sorted */
	uint64_t read_ns;
};

enum cpu_meter_flag {
	/* Children belong to the set, so those that came and went since the last reading count. */
	METER_CHILDREN = 1,
	METER_OUR_CHILDREN = 2, /* and so do tracer's own */
};

/*
 * Returns the time used since the last reading, given the pids that are in the set now. The time
 * of a process that has gone may be beyond reach; the set is then taken to have kept a CPU busy.
 */
uint64_t cpu_meter_read(struct cpu_meter *meter, const u32_vec *pids, unsigned int flags);

static inline void cpu_meter_free(struct cpu_meter *meter)
{
	vec_free(&meter->processes);
}
