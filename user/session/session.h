/* The one event loop. It runs some jobs on one target, and ends with a report for each. */
#pragma once

#include "collect/job.h"
#include "collect/reporter.h"
#include "proc/launch.h"

#define STACK_DEFAULT_BYTES (256 * KIB)
#define STACK_LIMIT_BYTES (16 * MIB)
#define SESSION_MAX_JOBS 64

struct session;

/* The agent, which runs a session without end and changes its jobs. Its operations run on the
 * collector's thread. */
struct session_host {
	void *context;
	const char *(*activity)(void *context); /* for the ready line */
	void (*mapped)(void *context, const struct process *process);
	void (*reload)(void *context); /* on SIGHUP */
};

struct session_options {
	const struct target *target; /* resolved */
	struct launch *launch; /* the held command, or NULL */
	uint64_t duration_ns, interval_ns; /* 0: none */
	size_t stack_max_bytes;
	size_t ring_bytes; /* 0: we choose */
	bool allows_unsafe_kernel;
	bool ends_at_once; /* for sources that report on the moment when the run ends */
	struct report_sink sink;
	const atomic_bool *is_cancelled; /* any thread may set it; may be NULL */
	const struct session_host *host; /* may be NULL */
};

/* Loads and attaches. Errors are told to the user. */
int session_new(const struct session_options *options, const struct job_request *requests,
		size_t count, struct session **session);
void session_free(struct session *session);
DEFINE_CLEANUP(struct session *, session_free)

/* For a host, before the run or in reload(). A job that is added counts nothing until it is
 * started, which the run's start does too. Errors are told to the user. */
int session_add_job(struct session *session, const struct job_request *request,
		    const struct selector *selector, size_t *job);
/* What the job does, as in "CPU at 19 Hz"; NULL if it does not say. */
const char *session_job_activity(const struct session *session, size_t job);
void session_start_job(struct session *session, size_t job);
/* Returns once the sink has received the job's last events. Its number is then free for another. */
void session_remove_job(struct session *session, size_t job);

/* Collects until the run is over. It fails only if the command cannot be started. */
int session_run(struct session *session);

/* After the run: a job's report, which the caller frees. */
struct report *session_take_report(struct session *session, size_t job);

/* After the reports: removes all probes, which can be slow, and waits for the command. Returns its
 * status, or 0. */
int session_close(struct session *session);
