/* Puts what the kernel sends into a job's batch. */
#pragma once

#include "collect/job.h"
#include "collect/stacks.h"

struct collector {
	struct tracker *tracker;
	struct stacks *stacks;
	uint64_t start_ns;
};

/* What goes into a row at once: a single event from the ring, or the kernel's sum of several events
 * that have the same keys. */
struct sample {
	struct plan_input input;
	uint32_t site;
	uint64_t count;
	uint64_t first_ns, time_ns; /* sums lie between these; a single event is at the second */
	struct summary values;
	bool is_estimated;
	const char *const *own_keys; /* for the keys that a source added after those of the query */

	/* Of parked tasks, which send no event: their stack, cut reason and flags. */
	const struct row_id *of_tasks;
	const struct sum *sum; /* NULL for a single event */

	/* Of a single event. */
	const struct event *event;
	struct key value;
	struct bucket bucket;
	bool has_stack;
	struct stack_capture stack;
	/* Without a stack of its own, it can have one that is in the batch already. */
	uint32_t kept_stack, kept_cut_reason;
	/* Of a wait, as in struct row_id and struct report_event. The ids are the batch's. */
	uint32_t waker, holder, waker_tid;
	uint64_t woken_ns;
};

/* Empties the job's sums, and returns how many events they held. */
uint64_t collect_sums(const struct collector *collector, struct job *job, uint64_t patience_ns);

/* One record from the ring. The cursor is at its cells. */
void collect_event(const struct collector *collector, struct job *job, const struct event *event,
		   struct cursor *record);

/* The steps of that, for a source that receives its events itself. The first fails on a short
 * record. */
bool collect_read(const struct collector *collector, struct job *job, const struct event *event,
		  struct cursor *record, struct sample *sample);
/* Optional: unwinds, so that the source can look at the frames. */
void collect_unwind(const struct collector *collector, struct sample *sample);
/* Returns the row, or INTERN_NONE if a filter drops it. */
uint32_t collect_add(const struct collector *collector, struct job *job, struct sample *sample);
