#include "proc/perf_event.h"

#include <sys/syscall.h>

#include "base/fs.h"
#include "base/intern.h"

#define CPU_DIR "/sys/devices/system/cpu"

static void list_online_cpus(u32_vec *cpus)
{
	AUTO_FREE char *online = fs_read_text(CPU_DIR "/online");

	if (!online)
		online = xasprintf("0-%ld", sysconf(_SC_NPROCESSORS_CONF) - 1);
	for (char *rest = online, *range; (range = strsep(&rest, ","));) {
		long first = strtol(range, &range, 10);
		long last = *range == '-' ? strtol(range + 1, NULL, 10) : first;

		for (long cpu = first; cpu <= last; cpu++)
			vec_push(cpus, cpu);
	}
}

int perf_event_open_all(struct perf_event_attr *attr, fd_vec *fds)
{
	CLEANUP(u32_vec_free) u32_vec cpus = { 0 };

	attr->size = sizeof(*attr);
	list_online_cpus(&cpus);
	vec_each(&cpus, cpu) {
		int fd =
			(int)syscall(SYS_perf_event_open, attr, -1, *cpu, -1, PERF_FLAG_FD_CLOEXEC);

		if (fd >= 0)
			vec_push(fds, fd);
		/* ENODEV: it went offline since we read the list. */
		else if (errno != ENODEV)
			return last_error();
	}
	return fds->count ? 0 : -ENODEV;
}

/*
 * The kernel recreates a CPU's topology folder, with a new inode number, each time that the CPU
 * comes online. To ask the perf events instead would interrupt every CPU.
 */
uint64_t perf_event_cpus_stamp(void)
{
	CLEANUP(u32_vec_free) u32_vec cpus = { 0 };
	uint64_t stamp = 0;

	list_online_cpus(&cpus);
	vec_each(&cpus, cpu) {
		AUTO_FREE char *path = xasprintf(CPU_DIR "/cpu%u/topology", *cpu);
		struct stat status;

		stamp = hash_mix(stamp, stat(path, &status) ? *cpu : status.st_ino);
	}
	return stamp;
}

void fd_vec_close(fd_vec *fds)
{
	vec_each(fds, fd)
		close(*fd);
	vec_free(fds);
}
