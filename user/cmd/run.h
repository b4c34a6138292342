/* What all tracing commands do: build a query, run a session, deliver its reports. */
#pragma once

#include "cmd/stream.h"
#include "collect/job.h"

/* Tells the user what a parser found wrong, and where. */
void run_show_mistake(const char *option, const struct expr_parser *parser);

/* Gets the jobs' reports, in their order. Errors are told to the user. */
typedef int (*run_deliverer)(const struct args *args, const void *context,
			     struct report *const *reports);

/* Takes a run's events and intervals, in place of the streams that the options ask for. */
struct run_sink {
	struct report_sink reports;
	const atomic_bool *is_cancelled;
};

/* These return the exit status. */
int run_jobs(struct args *args, const struct job_request *requests, size_t count,
	     const struct run_sink *sink, run_deliverer deliver, const void *context);
int run_job(struct args *args, const struct job_request *request);
/* Unless there are files to write, nothing is kept but what the watcher keeps. */
int run_watched(struct args *args, const struct job_request *request,
		const struct watcher *watcher);
