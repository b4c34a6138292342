#include "proc/perf_event.h"

#include <sys/syscall.h>

#include "base/fs.h"

static int open_on_cpu(struct perf_event_attr *attr, int cpu, fd_vec *fds)
{
	int fd = (int)syscall(SYS_perf_event_open, attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd >= 0)
		vec_push(fds, fd);
	/* ENODEV: it went offline since we read the list. */
	return fd >= 0 || errno == ENODEV ? 0 : last_error();
}

int perf_event_open_all(struct perf_event_attr *attr, fd_vec *fds)
{
	AUTO_FREE char *online = fs_read_text("/sys/devices/system/cpu/online");
	int error = 0;

	if (!online)
		online = xasprintf("0-%ld", sysconf(_SC_NPROCESSORS_CONF) - 1);
	attr->size = sizeof(*attr);
	for (char *rest = online, *range; !error && (range = strsep(&rest, ","));) {
		long first = strtol(range, &range, 10);
		long last = *range == '-' ? strtol(range + 1, NULL, 10) : first;

		for (long cpu = first; !error && cpu <= last; cpu++)
			error = open_on_cpu(attr, (int)cpu, fds);
	}
	return error ?: fds->count ? 0 : -ENODEV;
}

void fd_vec_close(fd_vec *fds)
{
	vec_each(fds, fd)
		close(*fd);
	vec_free(fds);
}
