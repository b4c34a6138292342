#include "kernel/doorbell.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "proc/limits.h"

/* The header, and the least data that the kernel allows. */
static size_t buffer_bytes(void)
{
	return 2 * (size_t)getpagesize();
}

static int open_on_cpu(struct doorbell *doorbell, int map_fd, int cpu)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_BPF_OUTPUT,
					.sample_type = PERF_SAMPLE_RAW,
					.sample_period = 1,
					.wakeup_events = 1 };
	AUTO_CLOSE int fd =
		(int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	/* ENODEV: the CPU is offline. */
	if (fd < 0)
		return errno == ENODEV ? 0 : last_error();
	/* A buffer that is mapped read-only overwrites its old samples, so it is never full. */
	void *buffer = mmap(NULL, buffer_bytes(), PROT_READ, MAP_SHARED, fd, 0);

	if (buffer == MAP_FAILED)
		return errno == EPERM ? -ELOCKED_MEMORY : last_error();
	vec_push(&doorbell->buffers, buffer);
	return bpf_map_update_elem(map_fd, &cpu, &fd, BPF_ANY);
}

int doorbell_open(struct doorbell *doorbell, int map_fd)
{
	CLEANUP(doorbell_close) struct doorbell earlier = *doorbell;
	int error = 0;

	*doorbell = (struct doorbell){ 0 };
	for (int cpu = 0; !error && cpu < libbpf_num_possible_cpus(); cpu++)
		error = open_on_cpu(doorbell, map_fd, cpu);
	return error;
}

void doorbell_close(struct doorbell *doorbell)
{
	vec_each(&doorbell->buffers, buffer)
		munmap(*buffer, buffer_bytes());
	vec_free(&doorbell->buffers);
}
