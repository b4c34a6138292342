/*
 * The past of a job whose rows are incidents, such as crashes. Unlike a history, it forgets by
 * number and never by age, so that a crash can be looked at for as long as a metric counts it.
 */
#pragma once

#include "report/report.h"

/* Zeroed, it is empty. */
struct incidents {
	struct report *report; /* from the job's start; its rows are in order of time */
	u64_vec seen_ns; /* for each row, when its interval ended, since the report's start */
	uint64_t dropped_note_count;
	uint64_t forgotten_count;
};

void incidents_free(struct incidents *incidents);
void incidents_add(struct incidents *incidents, const struct report *interval);
/* Those of the last span_ns, for the caller to free. Returns NULL before the first interval. */
struct report *incidents_report(const struct incidents *incidents, uint64_t span_ns);
