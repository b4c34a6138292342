/*
 * The loader's side of the programs that follow threads on and off the CPUs, and that visit blocked
 * ones. Off-CPU time, wall time, locks and dumps are all made with them.
 */
#pragma once

#include "collect/collect.h"
#include "wait/futex.h"
#include "waits.h"

/* The state of such a source must start with a pointer to this. */
struct scheduler;

/* period_ns is that of samples, and the length of a long wait. Errors are told to the user. */
int scheduler_new(struct job *job, enum wait_mode mode, uint64_t period_ns, bool has_wakers,
		  struct scheduler **scheduler);
void scheduler_free(struct scheduler *scheduler);

/* Operations for such a source. */
int scheduler_attach(struct job *job);
bool scheduler_flush(struct job *job, enum flush_reason reason);
void scheduler_tick(struct job *job);
int scheduler_follow_cpus(struct job *job);
void scheduler_close_batch(struct job *job, struct report *batch);

/* In place of scheduler_flush(), for WAITS_SNAPSHOT: sends each thread once. True if it has more,
 * and is to be called again once the ring is read. */
bool scheduler_snapshot(struct job *job);

/* As futex_wait_read(), for a sample that is unwound; it also knows interpreters' locks. */
bool scheduler_read_futex(struct primitives *primitives, const struct sample *sample,
			  struct futex_wait *wait);

/*
 * As collect_read(), with the count and the time that the event stands for, and its waker. It also
 * returns false for the record of a wake-up, which it keeps.
 */
bool scheduler_read(const struct collector *collector, struct job *job, const struct event *event,
		    struct cursor *record, struct sample *sample);
/* If a runtime has explained that wait and it still goes on, asks the runtime who owns the lock. */
void scheduler_read_owner(const struct sample *sample, struct futex_wait *wait,
			  struct report *report);
