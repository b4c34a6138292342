/*
 * What a job costs its target: the time in its BPF programs, which they measure themselves
 * (bpf/overhead.h), and the kernel's traps for its probes. Reports get that and the target's CPU
 * time as two counters, which stay right when reports are added up.
 */
#pragma once

#include "proc/cpu_meter.h"
#include "report/report.h"
#include "settings.h"

struct job;

/* What the kernel takes for one hit of a uprobe, by what it does with the probed instruction. */
struct trap_costs {
	_Atomic uint64_t emulated_ns, stepped_ns; /* both are 0 until they are measured */
};

struct overhead {
	/* A source sets these. */
	uint64_t tick_ns; /* if each of control.spent.ticks stands for this much CPU time */
	uint64_t tick_allowed_ns; /* for the scheduler's sampler; see bpf/sampling.h */
	uint64_t stepped_hits; /* how many of the hits so far were single-stepped */
	struct trap_costs traps;

	uint64_t total_ns, total_cpu_ns; /* what has gone into batches */

	struct spending counted;
	uint64_t counted_stepped_hits;
	struct cpu_meter meter;
	uint64_t next_reading_ns;
};

/* All that the job's programs have counted since they were loaded. */
struct spending overhead_spending(const struct job *job);
/* The cost of these hits. Until the traps are measured, it goes by typical figures. */
uint64_t overhead_of_traps(const struct job *job, uint64_t hits, uint64_t stepped_hits);

/* As the job starts. */
void overhead_start(struct job *job);
/* Reading the CPU time of many processes is slow, so unless is_due, this may leave the counters to
 * a later batch. */
void overhead_add_counters(struct job *job, bool is_due, struct report *batch);
