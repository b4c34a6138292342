/* What the files of a session share. All else goes through session.h. */
#pragma once

#include "collect/collect.h"
#include "jit/watch.h"
#include "kernel/ring.h"
#include "kernel/scope.h"
#include "proc/limits.h"
#include "session/children.h"
#include "session/lifetime.h"
#include "session/session.h"

/* An event can be stamped a little before it shows in the ring. */
#define EVENT_DELAY_MAX_NS (500 * NS_PER_MS)

typedef VEC(struct job *) job_vec;

struct session {
	struct session_options options;
	struct job_environment environment;
	struct scope *scope;
	job_vec jobs;
	job_vec running; /* those that have been started, and not yet ended */
	struct job *numbered[SESSION_MAX_JOBS];
	struct collector collector;
	struct jit_watch *jit;
	struct reporter *reporter;
	struct lifetime lifetime;
	struct children_watch children;
	struct ring *ring;
	int epoll_fd;
	bool has_stacks, lists_events, reads_cmdlines, is_reloading;

	uint64_t batch_start_ns, interval_end_ns, next_tidy_ns;
	uint64_t event_count;

	struct memory_watch memory;
	uint64_t cpus_stamp, cpus_checked_ns, seen_losses;
	bool cpus_changed, told_of_descriptors;
};

/* loop.c */
int session_watch_buffers(struct session *session);
void session_keep_collecting(struct session *session);

/* jobs.c */
int session_load_job(struct session *session, const struct job_request *request,
		     const struct selector *selector, size_t *number);
/* Gives each job the readers of the runtimes that have appeared since it was loaded. */
void session_add_readers(struct session *session);
void session_start_jobs(struct session *session, const job_vec *jobs);
void session_flush_jobs(struct session *session, const job_vec *jobs, enum flush_reason reason);
void session_drain_sums(struct session *session, const job_vec *jobs, uint64_t patience_ns);
void session_submit_batches(struct session *session, const job_vec *jobs, uint64_t duration_ns,
			    bool ends_interval);
void session_end_jobs(struct session *session, const job_vec *jobs);

/* notes.c */
void session_say_ready(const struct session *session);
void session_show_status(struct session *session, uint64_t now);
void session_add_closing_notes(struct session *session, struct report *batch);
