/* The limits that tracer itself runs under. */
#pragma once

#include "base/base.h"

#define REMEDY_FOR_DESCRIPTORS "raise the limit on open files (ulimit -n)"
#define REMEDY_FOR_LOCKED_MEMORY "grant CAP_IPC_LOCK, or raise the limit (ulimit -l)"
/* The kernel says EPERM when perf buffers exceed that limit. This errno tells the two apart. */
#define ELOCKED_MEMORY EDQUOT

/* Takes all the descriptors that we may have. If they are too few to start, the user is told. */
int limits_raise_descriptors(void);

/* Starts zeroed. */
struct memory_watch {
	uint64_t cgroup_bytes, space_bytes; /* UINT64_MAX: no limit */
	uint64_t limits_read_ns, usage_read_ns;
};

/*
 * Whether what is left under a limit is just enough to make a report of what we hold. Beyond its
 * cgroup's limit a process is killed, so a failed allocation would come too late, or never.
 */
bool memory_watch_is_low(struct memory_watch *watch, uint64_t now_ns);
