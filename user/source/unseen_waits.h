/*
 * Some runtimes have locks and tasks that wait without a thread that sleeps on a futex of their
 * own. `locks` and `dump` cannot see those waits, so they must not be read as an all-clear.
 */
#pragma once

#include "collect/collect.h"

struct unseen_runtime {
	const struct runtime *runtime;
	uint32_t first_pid;
	const char *clause; /* says what is missed */
};

/* Zeroed, it is empty. */
struct unseen_waits {
	VEC(struct unseen_runtime) runtimes;
};

void unseen_waits_free(struct unseen_waits *unseen);

/* Takes note of the runtimes in the process of a sample that is unwound. */
void unseen_waits_meet(struct unseen_waits *unseen, const struct sample *sample);

/* Adds one note for each such runtime that has been met. */
void unseen_waits_report(const struct unseen_waits *unseen, const struct job *job,
			 struct report *batch);
