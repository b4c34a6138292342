/* What all tracing commands do: build a query, run a session, deliver its reports. */
#pragma once

#include "cmd/args.h"
#include "trace/job.h"

/* Whether any output wants single events. */
bool run_lists_events(const struct args *args);

/* Adds --hist, --by, --where, --stack and --each. Mistakes are shown to the user. */
int run_parse_query(const struct args *args, const struct source *source, struct query *query);

/* Returns the exit status. */
int run_job(struct args *args, const struct job_request *request);
