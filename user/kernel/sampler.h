/* A sampler runs a BPF program from a perf event on every CPU. */
#pragma once

#include "proc/perf_event.h"

/* A zeroed sampler is stopped. */
struct sampler {
	struct perf_event_attr attr;
	int program_fd;
	bool is_started;
	fd_vec fds;
};

int sampler_start(struct sampler *sampler, const struct perf_event_attr *attr, int program_fd);
/* Reopens a running sampler on the CPUs that are online now. */
int sampler_renew(struct sampler *sampler);
void sampler_stop(struct sampler *sampler);
