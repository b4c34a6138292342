/* A BPF program that a perf event runs, on every CPU. */
#pragma once

#include "proc/perf_event.h"

/* Zeroed, it is one that does not run. */
struct sampler {
	struct perf_event_attr attr;
	int program_fd;
	bool is_started;
	fd_vec fds;
};

int sampler_start(struct sampler *sampler, const struct perf_event_attr *attr, int program_fd);
/* Moves one that is started to the CPUs that are online now. */
int sampler_renew(struct sampler *sampler);
void sampler_stop(struct sampler *sampler);
