#include "source/parked.h"

#include "proc/procfs.h"
#include "source/parked_rows.h"
#include "unwind/unwind.h"

/* Looks take at most this share of one CPU; if they are slow, they become rarer. */
#define LOOKS_CPU_PERCENT 5
/* Of a process that has more tasks, each look samples about this many. */
#define SAMPLE_COUNT 4096
#define TARGET_LISTING_NS (500 * NS_PER_MS)

/* What a runtime keeps from look to look. */
struct memory {
	uint64_t serial; /* of the instance */
	const struct runtime_tasks *operations;
	void *state;
	uint64_t last_look;
	bool has_missed; /* at the last look */
};

struct parked {
	struct parked_rows rows;
	struct task_list list;
	VEC(struct memory) memories; /* by serial */
	u32_vec target_pids; /* as they were listed at listed_ns */
	uint64_t listed_ns, look_count, next_look_ns;
	bool has_seen_tasks;
};

struct parked *parked_new(struct job *job, enum parked_mode mode)
{
	struct parked *parked = xcalloc(1, sizeof(*parked));

	parked->rows = (struct parked_rows){ .job = job, .mode = mode };
	parked->list.stack_max_bytes = job->environment->stack_max_bytes;
	parked->list.sample_count = mode == PARKED_LIST ? 0 : SAMPLE_COUNT;
	return parked;
}

/* Releases what was kept for the instances that the last look has not met. */
static void forget_absent(struct parked *parked)
{
	size_t kept = 0;

	vec_each(&parked->memories, memory) {
		if (memory->last_look == parked->look_count)
			parked->memories.items[kept++] = *memory;
		else if (memory->state)
			memory->operations->release(memory->state);
	}
	parked->memories.count = kept;
}

void parked_free(struct parked *parked)
{
	if (!parked)
		return;
	parked->look_count++;
	forget_absent(parked);
	vec_free(&parked->memories);
	unwinder_free(parked->list.unwinder);
	vec_free(&parked->target_pids);
	free(parked);
}

static struct memory *find_memory(struct parked *parked, const struct instance *instance)
{
	size_t rank = vec_rank(&parked->memories, serial, instance->serial);

	if (!rank || parked->memories.items[rank - 1].serial != instance->serial)
		vec_insert(&parked->memories, rank++,
			   (struct memory){ .serial = instance->serial,
					    .operations = instance->runtime.runtime->tasks });
	parked->memories.items[rank - 1].last_look = parked->look_count;
	return &parked->memories.items[rank - 1];
}

static void note_missed(struct parked *parked, const struct runtime_process *runtime,
			const char *clause)
{
	const struct job *job = parked->rows.job;
	struct report *batch = job->batch->report;
	AUTO_FREE char *note = xasprintf("pid %d runs %s, and this report misses some waits: %s",
					 runtime->process->pid, runtime->runtime->name, clause);

	/* Among the processes of a machine or a cgroup, it may be a minor matter. */
	if (job->environment->target->pids.count)
		report_add_leading_note(batch, "%s", note);
	else
		report_add_note(batch, "%s", note);
	if (!report_counter(batch, REPORT_UNSEEN_WAITS))
		report_add_counter(batch, REPORT_UNSEEN_WAITS, 1);
}

static void note_estimate(const struct parked *parked)
{
	if (parked->rows.mode == PARKED_SAMPLE_LOCKS)
		report_add_note(parked->rows.job->batch->report,
				"the waits of tasks that are on no thread are estimated from a few "
				"looks a second, so their number and lengths are not known, and "
				"rare ones can be missed");
}

/* A plugin holds a copy of its program's runtime that is never started, and so has no tasks. */
static void look_at_process(struct parked *parked, struct process *process)
{
	const struct job_environment *environment = parked->rows.job->environment;
	const instance_vec *instances =
		instances_of(stacks_instances(environment->stacks), process);
	struct task_list *list = &parked->list;
	const struct runtime *listed = NULL;

	list->tid = process->main_thread_exited ? process->live_tid : process->pid;
	list->unwinder = list->unwinder ?: unwinder_new();
	vec_each(instances, instance) {
		const struct runtime_process *runtime = &(*instance)->runtime;

		if (!runtime->runtime->tasks)
			continue;
		struct memory *memory = find_memory(parked, *instance);

		task_list_reset(list);
		list->seed = hash_mix(parked->rows.time_ns, process->pid);
		runtime->runtime->tasks->list(runtime, &memory->state, list);
		/* A process that is starting or ending can be unreadable for a moment. */
		bool is_lasting =
			memory->has_missed || list->tasks.count || parked->rows.mode == PARKED_LIST;

		if (list->missed && is_lasting && runtime->runtime != listed &&
		    procfs_live_thread(process->pid))
			note_missed(parked, runtime, list->missed);
		memory->has_missed = list->missed;
		if (list->tasks.count) {
			listed = runtime->runtime;
			parked->has_seen_tasks = true;
			note_estimate(parked);
			parked_rows_add(&parked->rows, runtime, list);
		}
		task_list_free(list);
	}
}

static void meet_instance(void *pids, const struct instance *instance)
{
	const struct process *process = instance->runtime.process;

	if (instance->runtime.runtime->tasks && !process->died_ns &&
	    (!((u32_vec *)pids)->count || *vec_last((u32_vec *)pids) != (uint32_t)process->pid))
		vec_push((u32_vec *)pids, process->pid);
}

/* The tracker also knows processes that have left the target, or that lack the name of --comm. */
static bool is_in_target(struct parked *parked, uint32_t pid)
{
	if (parked->rows.time_ns >= parked->listed_ns + TARGET_LISTING_NS) {
		parked->listed_ns = parked->rows.time_ns;
		parked->target_pids.count = 0;
		job_list_processes(parked->rows.job, &parked->target_pids);
	}
	vec_each(&parked->target_pids, listed)
		if (*listed == pid)
			return true;
	return false;
}

/* Adding rows can make the tracker learn of new processes, so we first note whom to visit. */
static void look(struct parked *parked)
{
	struct job *job = parked->rows.job;
	const struct job_environment *environment = job->environment;
	CLEANUP(u32_vec_free) u32_vec pids = { 0 };

	parked->look_count++;
	parked->rows.since_ns = parked->rows.time_ns;
	parked->rows.time_ns = now_ns();
	tracker_drain(environment->tracker);
	instances_each(stacks_instances(environment->stacks), meet_instance, &pids);
	vec_each(&pids, pid) {
		struct process *process =
			tracker_find(environment->tracker, (pid_t)*pid, parked->rows.time_ns);

		if (!process->died_ns && is_in_target(parked, *pid))
			look_at_process(parked, process);
	}
	forget_absent(parked);
}

void parked_list(struct job *job)
{
	struct parked *parked = parked_new(job, PARKED_LIST);

	parked_flush(parked, FLUSH_START);
	look(parked);
	parked_free(parked);
}

void parked_tick(struct parked *parked)
{
	if (!parked || now_ns() < parked->next_look_ns)
		return;
	uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	look(parked);
	uint64_t pause_ns = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns) * 100 / LOOKS_CPU_PERCENT;

	/* The first look also has to find its way about each process, so it says little of the
	 * next. */
	parked->next_look_ns = parked->rows.time_ns +
			       (parked->look_count > 1 ? pause_ns : MIN(pause_ns, NS_PER_S));
}

void parked_flush(struct parked *parked, enum flush_reason reason)
{
	if (!parked)
		return;
	if (reason == FLUSH_START)
		parked->rows.start_ns = parked->rows.time_ns = now_ns();
	if (reason != FLUSH_END || parked->next_look_ns == UINT64_MAX)
		return;
	look(parked);
	parked->next_look_ns = UINT64_MAX;
}

bool parked_has_seen_tasks(const struct parked *parked)
{
	return parked->has_seen_tasks;
}
