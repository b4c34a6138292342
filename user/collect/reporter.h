/* The thread that names batches, keeps the totals and writes streams, so that the collector never
 * waits. */
#pragma once

#include "collect/batch.h"

/* All run on the reporter's thread. Any may be NULL. */
struct report_sink {
	void *context;
	/* It gets every batch, also one without events, and those of all jobs in turn. */
	void (*events)(void *context, size_t job, const struct report *report);
	void (*interval)(void *context, size_t job, const struct report *report);
	/* For a run without end: intervals are all that is kept, and they get no advice. */
	bool keeps_no_totals;
	/* Such a run has to stay small, so it names only functions unless this says otherwise. */
	bool (*needs_lines)(void *context, size_t job);
};

struct reporter;

int reporter_new(size_t job_count, struct report_sink sink, struct kernel_namer kernel,
		 struct reporter **reporter);
void reporter_free(struct reporter *reporter);

/*
 * Takes the batch. While the reporter is busy, keep filling the next one instead of queueing more.
 */
void reporter_submit(struct reporter *reporter, size_t job, struct batch *batch,
		     bool ends_interval);
bool reporter_is_busy(struct reporter *reporter);
bool reporter_is_idle(struct reporter *reporter);
/* Returns once the sink has received every batch that was submitted. */
void reporter_wait(struct reporter *reporter);

/* Waits for the queue, and returns a job's report of the whole run; NULL if no totals are kept. */
struct report *reporter_take_total(struct reporter *reporter, size_t job);
