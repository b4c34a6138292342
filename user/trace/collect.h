/* Puts what the kernel sends into a job's batch. */
#pragma once

#include "trace/job.h"
#include "trace/stacks.h"

struct collector {
	struct tracker *tracker;
	struct stacks *stacks;
	uint64_t start_ns;
};

/* Empties the job's sums, and returns how many events they held. */
uint64_t collect_sums(const struct collector *collector, struct job *job, uint64_t patience_ns);

/* One record from the ring. The cursor is at its cells. */
void collect_event(const struct collector *collector, struct job *job, const struct event *event,
		   struct cursor *record);
