/* Whether processes and their descendants are at work, from /proc. It explains empty reports. */
#pragma once

#include "base/vec.h"

/* CPU time since the processes began, to a clock tick. */
struct cpu_use {
	uint64_t own_ns;
	uint64_t descendants_ns; /* with that of those that have exited and were waited for */
};

struct cpu_use activity_cpu_use(const u32_vec *pids);

/* The CPU time of the children that a process has waited for; 0 if it is gone. */
uint64_t activity_reaped_ns(uint32_t pid);

/* Whether some of these processes still live, and none of their threads can run right now. */
bool activity_is_blocked(const u32_vec *pids);
