#include "proc/limits.h"

#include <sys/resource.h>

#include "base/fs.h"
#include "base/log.h"
#include "proc/cgroup.h"

/* For maps, programs and the first files; each CPU has a sampler and two side-band events. */
#define DESCRIPTORS_MIN_COUNT 64
#define DESCRIPTORS_PER_CPU 3
#define LIMITS_MAX_AGE_NS (10 * NS_PER_S)
#define USAGE_MAX_AGE_NS (10 * NS_PER_MS)

int limits_raise_descriptors(void)
{
	rlim_t least = DESCRIPTORS_MIN_COUNT + DESCRIPTORS_PER_CPU * sysconf(_SC_NPROCESSORS_ONLN);
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return 0;
	if (limit.rlim_max < least)
		return log_error(-EMFILE,
				 "only %lu files may be open, and tracing needs at least %lu; %s",
				 limit.rlim_max, least, REMEDY_FOR_DESCRIPTORS);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	return 0;
}

static void read_limits(struct memory_watch *watch)
{
	struct rlimit limit;

	watch->cgroup_bytes = cgroup_own_memory_limit();
	watch->space_bytes = getrlimit(RLIMIT_AS, &limit) ? UINT64_MAX : limit.rlim_cur;
}

bool memory_watch_is_low(struct memory_watch *watch, uint64_t now_ns)
{
	if (!watch->limits_read_ns || now_ns > watch->limits_read_ns + LIMITS_MAX_AGE_NS) {
		watch->limits_read_ns = now_ns;
		read_limits(watch);
	}
	if (MIN(watch->cgroup_bytes, watch->space_bytes) == UINT64_MAX ||
	    now_ns < watch->usage_read_ns + USAGE_MAX_AGE_NS)
		return false;
	AUTO_FREE char *pages = fs_read_text("/proc/self/statm");
	char *rest = pages;

	watch->usage_read_ns = now_ns;
	if (!pages)
		return false;
	uint64_t space = strtoull(rest, &rest, 10) * getpagesize();
	uint64_t resident = strtoull(rest, &rest, 10) * getpagesize();
	uint64_t heap = resident - strtoull(rest, &rest, 10) * getpagesize();

	/*
	 * The report needs twice the heap again: rows are copied when they are named, and when they
	 * are sorted and written. Other processes in the cgroup are not counted, because a target
	 * that takes all memory is worth tracing to its end.
	 */
	return resident + 2 * heap > watch->cgroup_bytes || space + 2 * heap > watch->space_bytes;
}
