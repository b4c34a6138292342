/*
 * The target's processes and their mappings, over time. perf's side-band records (fork, exec, exit
 * and mmap) keep it current. /proc supplies what happened before they began, or while they were
 * lost. For one thread's use.
 */
#pragma once

#include "proc/perf_event.h"
#include "proc/process.h"
#include "proc/target.h"

struct tracker;

/* Either may be NULL. */
struct tracker_listener {
	void *context;
	void (*mapped)(void *context, struct process *process, const struct mapping *mapping);
	void (*forgotten)(void *context, struct process *process);
};

struct tracker *tracker_new(const struct target *target, struct tracker_listener listener,
			    bool wants_labels);
void tracker_free(struct tracker *tracker);

/*
 * Starts the side-band records. Call it before the first adoption, so that nothing falls between.
 */
int tracker_start(struct tracker *tracker);
/* Starts them again, on the CPUs that are online now. Some since since_ns may have been missed. */
int tracker_restart(struct tracker *tracker, uint64_t since_ns);
/* These become readable as soon as there is something to drain. */
const fd_vec *tracker_fds(const struct tracker *tracker);
/* How long the caller may sleep on those descriptors before it must drain; see sideband.h. */
uint64_t tracker_patience_ns(struct tracker *tracker, uint64_t now, bool is_urgent);

/* Reads a running process from /proc. */
struct process *tracker_adopt(struct tracker *tracker, pid_t pid);
/* Follows a command that we have forked and not yet let run, from its exec on. */
void tracker_expect(struct tracker *tracker, pid_t pid);

void tracker_drain(struct tracker *tracker);

/* The process as it was at time_ns. It stays valid until the next tracker_tidy(). */
struct process *tracker_find(struct tracker *tracker, pid_t pid, uint64_t time_ns);
/* Reads /proc again, at most once a second, for an address that no record explains. Returns true
 * if it has, and then no pointer to any process's mappings is valid any longer. */
bool tracker_reread(struct tracker *tracker, struct process *process);

/* Whether the tracker follows a process with this pid that has not died yet. */
bool tracker_is_live(const struct tracker *tracker, pid_t pid);
/* The pid of a live process that maps a file, or 0. It tries likely_pid first. */
pid_t tracker_find_mapper(const struct tracker *tracker, const struct object *object,
			  pid_t likely_pid);

/* Notices deaths, and forgets what only events from before horizon_ns could need. */
void tracker_tidy(struct tracker *tracker, uint64_t horizon_ns);
/* Whether any process is left. */
bool tracker_has_live(struct tracker *tracker);
/* The CPU time that live processes have used since the last call. */
uint64_t tracker_take_cpu_time(struct tracker *tracker);
/* Whether a main thread exited, and its process ran on. */
bool tracker_saw_headless(const struct tracker *tracker);
/* How often side-band records were dropped. */
uint64_t tracker_losses(const struct tracker *tracker);
