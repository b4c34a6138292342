/*
 * Puts the tasks that are on no thread (runtime/tasks.h) into a job's batches. A dump lists them
 * once. Other sources look a few times a second, and each task that they find stands for the time
 * since the last look.
 */
#pragma once

#include "collect/collect.h"

enum parked_mode {
	PARKED_LIST,
	PARKED_SAMPLE,
	PARKED_SAMPLE_LOCKS, /* only those that wait for a lock; they get the keys lock and state */
};

struct parked;

struct parked *parked_new(struct job *job, enum parked_mode mode);
void parked_free(struct parked *parked);

/* Looks once, as PARKED_LIST. */
void parked_list(struct job *job);

/* To be called from the source's operations. parked may be NULL. */
void parked_tick(struct parked *parked);
void parked_flush(struct parked *parked, enum flush_reason reason);

/* Whether some process has had tasks. */
bool parked_has_seen_tasks(const struct parked *parked);
