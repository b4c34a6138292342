#include "proc/cpu_meter.h"

#include <sys/resource.h>

#include "proc/activity.h"

static int compare_pids(const void *left, const void *right)
{
	const struct metered_process *a = left, *b = right;

	return ORDER(a->pid, b->pid);
}

static const struct metered_process *find(const struct cpu_meter *meter, uint32_t pid)
{
	if (!meter->processes.count)
		return NULL;
	return bsearch(&(struct metered_process){ .pid = pid }, meter->processes.items,
		       meter->processes.count, sizeof(*meter->processes.items), compare_pids);
}

static uint64_t our_reaped_ns(void)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_CHILDREN, &usage);
	return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_S +
	       (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * NS_PER_US;
}

static struct cpu_meter take_reading(const u32_vec *pids, unsigned int flags)
{
	struct cpu_meter reading = { .read_ns = now_ns() };

	vec_each(pids, pid) {
		struct timespec used;
		clockid_t clock;

		if ((pid_t)*pid != getpid() && !clock_getcpuclockid((pid_t)*pid, &clock) &&
		    !clock_gettime(clock, &used))
			vec_push(&reading.processes,
				 { *pid, timespec_ns(used),
				   flags & METER_CHILDREN ? activity_reaped_ns(*pid) : 0 });
	}
	if (flags & METER_OUR_CHILDREN)
		vec_push(&reading.processes, { getpid(), 0, our_reaped_ns() });
	vec_sort(&reading.processes, compare_pids);
	return reading;
}

static uint64_t growth(uint64_t before, uint64_t now)
{
	return now - MIN(before, now);
}

uint64_t cpu_meter_read(struct cpu_meter *meter, const u32_vec *pids, unsigned int flags)
{
	CLEANUP(cpu_meter_free) struct cpu_meter last = *meter;
	uint64_t own_ns = 0, reaped_ns = 0, gone_ns = 0;

	*meter = take_reading(pids, flags);
	if (!last.read_ns)
		return 0;
	uint64_t elapsed_ns = meter->read_ns - last.read_ns;

	vec_each(&meter->processes, process) {
		const struct metered_process *before = find(&last, process->pid);

		/* A newcomer may be an old process, which has just been moved or renamed. */
		own_ns += before ? growth(before->own_ns, process->own_ns) :
				   MIN(process->own_ns, elapsed_ns);
		reaped_ns += before ? growth(before->reaped_ns, process->reaped_ns) :
				      MIN(process->reaped_ns, elapsed_ns);
	}
	/* A parent is credited with its child's whole life, of which some is counted already. */
	vec_each(&last.processes, process)
		if (!find(meter, process->pid))
			gone_ns += process->own_ns + process->reaped_ns;
	return reaped_ns >= gone_ns ? own_ns + reaped_ns - gone_ns : MAX(own_ns, elapsed_ns);
}
