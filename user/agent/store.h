/*
 * What the agent knows: the reporter's thread adds to it, and requests and pushes read it. The
 * collector takes its lock only to reload, so no reader can hold up tracing.
 */
#pragma once

#include <pthread.h>

#include "agent/config.h"
#include "agent/history.h"
#include "agent/sender.h"
#include "agent/series.h"
#include "collect/losses.h"

struct stored_job {
	struct job_config *config;
	size_t number; /* in the session */
	uint64_t start_unix_ns;
	uint64_t events, lost, stacks, stacks_complete, missed_processes;
	uint64_t lost_by[LOSS_CAUSE_COUNT];
	struct series_table series;
	struct history history;
	struct report *unpushed[CHANNEL_COUNT];
};

/* A request that waits for a job's next intervals. */
struct capture {
	const char *job;
	uint64_t duration_ns;
	struct report *report;
	bool is_done;
};

struct store {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct config *config; /* its jobs belong to those below */
	VEC(struct stored_job *) jobs;
	VEC(struct capture *) captures;
	struct containers *containers;
	struct sender *senders[CHANNEL_COUNT]; /* NULL until first needed */
	uint64_t pushed_ns[CHANNEL_COUNT];
	uint64_t start_unix_ns, updated_ns;
	uint64_t good_reloads, bad_reloads;
	bool last_reload_failed;
	_Atomic uint64_t dropped_messages; /* for standard output and error; it needs no lock */
};

void store_init(struct store *store);
/* Its senders must be gone. */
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
/* Until the end of the scope. All that follows needs it. */
#define STORE_LOCK(which) CLEANUP(store_unlock_at) struct store *locked_ = store_lock(which)

/* Takes config. */
void store_add_job(struct store *store, struct job_config *config, size_t number);
/* What it has not pushed yet is lost. */
void store_remove_job(struct store *store, struct stored_job *job);
/* NULL if there is none. */
struct stored_job *store_job_named(const struct store *store, const char *name);

/* Returns the interval as it may be exported, for the caller to free. */
struct report *store_add_interval(struct store *store, size_t number,
				  const struct report *interval);

/* Waits until it is done, or *is_cancelled and store->changed is broadcast. -EBUSY if too many do.
 */
int store_capture(struct store *store, struct capture *capture, const bool *is_cancelled);
