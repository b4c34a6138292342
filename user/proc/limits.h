/* The limits that tracer itself runs under. */
#pragma once

#include "base/base.h"

#define REMEDY_FOR_DESCRIPTORS "raise the limit on open files (ulimit -n)"
#define REMEDY_FOR_LOCKED_MEMORY "grant CAP_IPC_LOCK, or raise the limit (ulimit -l)"
/* The kernel says EPERM when perf buffers exceed that limit. This errno tells the two apart. */
#define ELOCKED_MEMORY EDQUOT

/* Raises the limit on open files to its hard limit. Reports an error if that is too low. */
int limits_raise_descriptors(void);

/* The state of memory_watch_is_low(), which starts zeroed. */
struct memory_watch {
	uint64_t cgroup_bytes, space_bytes; /* UINT64_MAX: no limit */
	uint64_t limits_read_ns, usage_read_ns;
};

/*
 * Whether the memory that is left under our limits is only just enough to write the report. We
 * cannot wait for an allocation to fail, because a process that exceeds its cgroup's limit is
 * killed.
 */
bool memory_watch_is_low(struct memory_watch *watch, uint64_t now_ns);
