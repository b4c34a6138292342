#include "source/blocked.h"

#include "proc/activity.h"
#include "proc/cpu_meter.h"

#define WATCH_STEPS 10
#define WATCH_STEP_US 5000
/* The timers of a runtime that hangs still take a little CPU time, but less than this. */
#define BLOCKED_MAX_CPU_SHARE 0.005

/* A working server is often blocked at any one moment too, so we watch it for a little while. */
static bool stays_blocked(const struct job_environment *environment, const u32_vec *pids)
{
	CLEANUP(cpu_meter_free) struct cpu_meter meter = { 0 };

	if (!activity_is_blocked(pids))
		return false;
	cpu_meter_read(&meter, pids, 0);
	uint64_t start_ns = meter.read_ns;

	for (int step = 0; step < WATCH_STEPS; step++) {
		usleep(WATCH_STEP_US);
		environment->keep_collecting(environment->session);
	}
	uint64_t used_ns = cpu_meter_read(&meter, pids, 0);

	return (double)used_ns < BLOCKED_MAX_CPU_SHARE * (double)(meter.read_ns - start_ns);
}

bool blocked_target_explain(const struct job *job, const char *what_is_missing,
			    struct report *batch)
{
	const struct target *target = job->environment->target;
	CLEANUP(u32_vec_free) u32_vec pids = { 0 };

	if (!target->pids.count)
		return false;
	target_list(target, true, &pids);
	if (!stays_blocked(job->environment, &pids))
		return false;
	report_add_leading_note(
		batch,
		"%s, and all of the target's threads are blocked; tracer dump -p %u%s "
		"shows what each is waiting for",
		what_is_missing, target->pids.items[0], target->follows_children ? " -f" : "");
	return true;
}
