/* Opens the same perf event on every CPU. */
#pragma once

#include <linux/perf_event.h>

#include "base/vec.h"

typedef VEC(int) fd_vec;

/* Appends a descriptor for each CPU that is online. */
int perf_event_open_all(struct perf_event_attr *attr, fd_vec *fds);
/*
 * A perf event stops when its CPU goes offline, as in a suspend, and does not resume with it. This
 * number changes whenever a CPU has gone offline or come online, however briefly.
 */
uint64_t perf_event_cpus_stamp(void);
void fd_vec_close(fd_vec *fds);
