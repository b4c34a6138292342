/* A thread that runs tasks in the order given. Callers bound the queue by its backlog. */
#pragma once

#include "base/base.h"

struct worker;

int worker_new(const char *name, struct worker **worker);
/* Runs the tasks that are still queued, and then ends the thread. */
void worker_free(struct worker *worker);

/* Never blocks. */
void worker_submit(struct worker *worker, void (*run)(void *task), void *task);
/* The number of tasks that are queued or running. */
size_t worker_backlog(struct worker *worker);
/* Returns once the backlog is empty. */
void worker_wait(struct worker *worker);
/* The same, but for at most that long. Returns whether the backlog is empty. */
bool worker_wait_for(struct worker *worker, uint64_t timeout_ns);
