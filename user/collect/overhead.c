#include "collect/overhead.h"

#include "collect/job.h"

#define TYPICAL_EMULATED_NS 900
#define TYPICAL_STEPPED_NS 9000
/* Readings of the target's CPU time take at most one part in this many of a CPU. */
#define READING_SPACING 2000

struct spending overhead_spending(const struct job *job)
{
	struct spending sum = { 0 };

	vec_each(&job->objects, object) {
		struct spending part = object->control->spent;

		sum.program_ns += part.program_ns;
		sum.probe_hits += part.probe_hits;
		sum.ticks += part.ticks;
		sum.skipped_ticks += part.skipped_ticks;
	}
	return sum;
}

uint64_t overhead_of_traps(const struct job *job, uint64_t hits, uint64_t stepped_hits)
{
	uint64_t emulated_ns = job->overhead.traps.emulated_ns;
	uint64_t stepped_ns = job->overhead.traps.stepped_ns;

	return (hits - MIN(stepped_hits, hits)) * (emulated_ns ?: TYPICAL_EMULATED_NS) +
	       stepped_hits * (stepped_ns ?: TYPICAL_STEPPED_NS);
}

static uint64_t read_cpu_time(struct job *job)
{
	const struct target *target = job->environment->target;
	CLEANUP(u32_vec_free) u32_vec pids = { 0 };
	uint64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	unsigned int flags = target->kind == TARGET_COMMAND ? METER_OUR_CHILDREN : 0;

	if (target->kind != TARGET_PIDS || target->follows_children)
		flags |= METER_CHILDREN;
	job_list_processes(job, &pids);
	uint64_t cpu_ns = cpu_meter_read(&job->overhead.meter, &pids, flags);

	job->overhead.next_reading_ns =
		now_ns() + READING_SPACING * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns);
	return cpu_ns;
}

void overhead_start(struct job *job)
{
	if (!job->overhead.tick_ns)
		read_cpu_time(job);
}

void overhead_add_counters(struct job *job, bool is_due, struct report *batch)
{
	struct overhead *overhead = &job->overhead;

	if (!is_due && now_ns() < overhead->next_reading_ns)
		return;
	struct spending now = overhead_spending(job), *counted = &overhead->counted;
	uint64_t spent_ns =
		now.program_ns - counted->program_ns +
		overhead_of_traps(job, now.probe_hits - counted->probe_hits,
				  overhead->stepped_hits - overhead->counted_stepped_hits);
	uint64_t cpu_ns = overhead->tick_ns ? (now.ticks - counted->ticks) * overhead->tick_ns :
					      read_cpu_time(job);

	/* Counters of 0 are left out, and an idle target is to have a figure too. */
	cpu_ns = MAX(cpu_ns, 1);
	report_add_counter(batch, REPORT_OVERHEAD_NS, spent_ns);
	report_add_counter(batch, REPORT_TARGET_CPU_NS, cpu_ns);
	report_add_counter(batch, REPORT_SKIPPED_SAMPLES,
			   now.skipped_ticks - counted->skipped_ticks);
	overhead->total_ns += spent_ns;
	overhead->total_cpu_ns += cpu_ns;
	overhead->counted_stepped_hits = overhead->stepped_hits;
	*counted = now;
}
