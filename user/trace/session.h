/* The one event loop. It runs some jobs on one target, and ends with a report for each. */
#pragma once

#include "proc/launch.h"
#include "trace/job.h"
#include "trace/reporter.h"

#define STACK_DEFAULT_BYTES (256 * KIB)
#define STACK_LIMIT_BYTES (16 * MIB)

struct session_options {
	const struct target *target; /* resolved */
	struct launch *launch; /* the held command, or NULL */
	uint64_t duration_ns, interval_ns; /* 0: none */
	size_t stack_max_bytes;
	size_t ring_bytes; /* 0: we choose */
	bool allows_unsafe_kernel, is_forced;
	struct report_sink sink;
	const atomic_bool *is_cancelled; /* any thread may set it; may be NULL */
};

struct session;

/* Loads and attaches. Errors are told to the user. */
int session_new(const struct session_options *options, const struct job_request *requests,
		size_t count, struct session **session);
void session_free(struct session *session);
DEFINE_CLEANUP(struct session *, session_free)

/* Collects until the run is over. It fails only if the command cannot be started. */
int session_run(struct session *session);

/* After the run: a job's report, which the caller frees. */
struct report *session_take_report(struct session *session, size_t job);

/* After the reports: removes all probes, which can be slow, and waits for the command. Returns its
 * status, or 0. */
int session_close(struct session *session);
