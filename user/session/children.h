/*
 * Notices that the user has named a process which leaves its work to children, as the master of a
 * pre-fork server does, and has not asked for those with -f. Its own report then tells little.
 */
#pragma once

#include "proc/activity.h"
#include "proc/target.h"
#include "report/report.h"

/* Zeroed, it watches nothing. */
struct children_watch {
	const u32_vec *pids;
	struct cpu_use at_start;
	uint64_t started_ns, checked_ns;
	bool are_busy;
};

void children_watch_start(struct children_watch *watch, const struct target *target);

/* Leads the report with advice if the children have done the work so far. It reads all of /proc, so
 * it repeats its last verdict within a second, unless must_look is set. */
void children_watch_advise(struct children_watch *watch, bool must_look, struct report *batch);
