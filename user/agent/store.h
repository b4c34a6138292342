/*
 * The store holds the agent's results. The reporter thread adds to it, and HTTP requests and pushes
 * read it. The collector thread takes its lock only for a reload, so that no reader can hold up
 * tracing.
 */
#pragma once

#include <pthread.h>

#include "agent/config.h"
#include "agent/deltas.h"
#include "agent/history.h"
#include "agent/incidents.h"
#include "agent/scrapers.h"
#include "agent/sender.h"
#include "agent/series.h"
#include "collect/losses.h"

struct stored_job {
	struct job_config *config;
	size_t number; /* in the session */
	uint64_t start_unix_ns, born_ns;
	uint64_t events, lost, stacks, stacks_complete, missed_processes, unprobed_files;
	uint64_t skipped_samples, overhead_ns, target_cpu_ns;
	double overhead_percent; /* as last measured; it means nothing while target_cpu_ns is 0 */
	uint64_t lost_by[LOSS_CAUSE_COUNT];
	uint64_t deadlock_count; /* at the last look, of a source that looks once */
	struct series_table series;
	struct history history;
	struct incidents incidents; /* in place of the history, if the job's type logs rows */
	struct report *unpushed[CHANNEL_COUNT];
};

/* A request that waits for a job's next intervals. */
struct capture {
	const char *job;
	uint64_t duration_ns;
	int client_fd; /* the capture ends early if the other end closes this socket */
	struct report *report;
	bool is_done;
};

struct store {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct config *config; /* its job configs have moved into `jobs` */
	VEC(struct stored_job *) jobs;
	VEC(struct capture *) captures;
	struct containers *containers;
	struct sender *senders[CHANNEL_COUNT]; /* NULL until first needed */
	uint64_t pushed_ns[CHANNEL_COUNT];
	struct scrapers scrapers;
	struct deltas deltas;
	uint64_t start_unix_ns, born_ns, updated_ns;
	uint64_t good_reloads, bad_reloads;
	bool last_reload_failed;
	_Atomic uint64_t dropped_messages; /* for standard output and error; it needs no lock */
};

void store_init(struct store *store);
/* Free the senders first. */
void store_free(struct store *store);

static inline struct store *store_lock(struct store *store)
{
	pthread_mutex_lock(&store->lock);
	return store;
}

static inline void store_unlock(struct store *store)
{
	pthread_mutex_unlock(&store->lock);
}

DEFINE_CLEANUP(struct store *, store_unlock)
/* Holds the lock until the end of the scope. All the functions below need it. */
#define STORE_LOCK(which) CLEANUP(store_unlock_at) struct store *locked_ = store_lock(which)

/* Takes ownership of config. */
void store_add_job(struct store *store, struct job_config *config, size_t number);
/* Whatever the job has not pushed yet is lost. */
void store_remove_job(struct store *store, struct stored_job *job);
/* Returns NULL if there is no such job. */
struct stored_job *store_job_named(const struct store *store, const char *name);
/* The job must exist. */
struct stored_job *store_job_numbered(const struct store *store, size_t number);

/* Returns a copy of the interval without what may not be exported, for the caller to free. */
struct report *store_add_interval(struct store *store, size_t number, const struct report *interval,
				  bool *is_to_be_logged);

/* What a job holds of the last span_ns, for the caller to free. Returns NULL at its very start. */
struct report *store_recall(const struct stored_job *job, uint64_t span_ns);

/*
 * Waits until the capture is done, or until *is_cancelled is set and store->changed is broadcast.
 * Returns -EBUSY if too many captures are waiting already.
 */
int store_capture(struct store *store, struct capture *capture, const bool *is_cancelled);
