#include "source/scheduler.h"

#include <bpf/bpf.h>

#include "base/log.h"
#include "collect/losses.h"
#include "kernel/doorbell.h"
#include "kernel/kernel.h"
#include "source/profile/source.h"
#include "source/wake_ups.h"
#include "visit.skel.h"
#include "waits.skel.h"

/* How often we look for processes that have come into a cgroup, or taken a name. */
#define ADOPTION_NS NS_PER_S
/* How long a snapshot waits for a running thread to leave its CPU or to be sampled. */
#define SNAPSHOT_PATIENCE_NS (2 * NS_PER_S)
#define SNAPSHOT_PAUSE_US 500

struct scheduler {
	struct job *job;
	struct waits_bpf *waits;
	struct visit_bpf *visit;
	struct doorbell doorbell;
	struct sampler sampler;
	struct shelf *wake_ups; /* NULL without --wakers */
	uint64_t period_ns;
	u32_vec chosen;
	bool has_snapped;
	int walk_fd; /* -1 between walks */
	uint64_t adopted_ns, snapshot_ns;
	uint64_t counted_losses[LOSS_CAUSE_COUNT]; /* of the visits; the job counts the rest */
	uint64_t counted_unseen_ends;
	int error; /* of the first walk that failed */
};

DEFINE_CLEANUP(struct scheduler *, scheduler_free)

static struct scheduler *scheduler_of(const struct job *job)
{
	return *(struct scheduler **)job->state;
}

static enum wait_mode mode_of(const struct scheduler *scheduler)
{
	return scheduler->waits->rodata->waits.mode;
}

static void choose_programs(struct waits_bpf *bpf, enum wait_mode mode, bool has_wakers)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, bpf->obj)
		bpf_program__set_autoload(program, mode != WAITS_SNAPSHOT);
	bpf_program__set_autoload(bpf->progs.on_sample,
				  mode == WAITS_SNAPSHOT || mode == WAITS_AND_RUNNING);
	bpf_program__set_autoload(bpf->progs.on_waking, has_wakers);
	if (!has_wakers)
		bpf_map__set_max_entries(bpf->maps.futex_queues, 1);
	if (mode == WAITS_ON_FUTEXES)
		bpf_program__set_autoload(bpf->progs.on_wakeup, false);
}

static int open_doorbell(struct scheduler *scheduler)
{
	if (mode_of(scheduler) == WAITS_SNAPSHOT)
		return 0;
	return doorbell_open(&scheduler->doorbell, bpf_map__fd(scheduler->waits->maps.doorbell));
}

static int load(struct scheduler *scheduler, struct wait_settings wait_settings)
{
	struct job *job = scheduler->job;
	struct visit_bpf *visit = scheduler->visit = visit_bpf__open_opts(job_open_options(job));
	struct waits_bpf *waits = scheduler->waits = waits_bpf__open_opts(job_open_options(job));
	struct settings settings = job_settings(job);

	if (!visit || !waits)
		return kernel_explain(last_error(), "open the scheduler's programs");
	settings.scope.ignored_pid = getpid();
	visit->rodata->settings = waits->rodata->settings = settings;
	visit->rodata->waits = waits->rodata->waits = wait_settings;
	waits->rodata->tick_allowed_ns = job->overhead.tick_allowed_ns;
	choose_programs(waits, wait_settings.mode, wait_settings.has_wakers);
	int error = job_load(job, visit->skeleton, &settings, &visit->bss->control);

	if (error)
		return error;
	error = bpf_map__reuse_fd(waits->maps.clocks, bpf_map__fd(visit->maps.clocks));
	if (error)
		return kernel_explain(error, "share a map");
	error = job_load(job, waits->skeleton, &settings, &waits->bss->control);
	if (error)
		return error;
	error = open_doorbell(scheduler);
	return error ? kernel_explain(error, "open a perf event") : 0;
}

int scheduler_new(struct job *job, enum wait_mode mode, uint64_t period_ns, bool has_wakers,
		  struct scheduler **result)
{
	CLEANUP(scheduler_free_at) struct scheduler *scheduler = xcalloc(1, sizeof(*scheduler));
	const struct target *target = job->environment->target;

	*scheduler = (struct scheduler){ .job = job, .period_ns = period_ns, .walk_fd = -1 };
	scheduler->wake_ups = has_wakers ? wake_ups_new(job->model) : NULL;
	struct wait_settings settings = {
		.long_ns = job->request.query->lists_events ? 0 : period_ns,
		.mode = mode,
		.follows_children = target->kind != TARGET_PIDS || target->follows_children,
		.has_wakers = has_wakers,
	};
	int error = profile_check_kernel(job) ?: load(scheduler, settings);

	if (!error)
		*result = take(scheduler);
	return error;
}

void scheduler_free(struct scheduler *scheduler)
{
	if (!scheduler)
		return;
	sampler_stop(&scheduler->sampler);
	close_at(&scheduler->walk_fd);
	vec_free(&scheduler->chosen);
	shelf_free(scheduler->wake_ups);
	doorbell_close(&scheduler->doorbell);
	waits_bpf__destroy(scheduler->waits);
	visit_bpf__destroy(scheduler->visit);
	free(scheduler);
}

static int start_sampling(struct scheduler *scheduler)
{
	return profile_sample_clock(&scheduler->sampler, scheduler->period_ns,
				    bpf_program__fd(scheduler->waits->progs.on_sample));
}

int scheduler_attach(struct job *job)
{
	struct scheduler *scheduler = scheduler_of(job);
	scheduler->visit->links.visit =
		bpf_program__attach_iter(scheduler->visit->progs.visit, NULL);
	int error =
		scheduler->visit->links.visit ? waits_bpf__attach(scheduler->waits) : last_error();

	if (error)
		return kernel_explain(error, "attach to the scheduler");
	return mode_of(scheduler) == WAITS_AND_RUNNING ? start_sampling(scheduler) : 0;
}

static void choose_processes(struct scheduler *scheduler)
{
	int fd = bpf_map__fd(scheduler->visit->maps.chosen);

	vec_each(&scheduler->chosen, pid)
		bpf_map_delete_elem(fd, pid);
	scheduler->chosen.count = 0;
	target_list(scheduler->job->environment->target, true, &scheduler->chosen);
	vec_each(&scheduler->chosen, pid)
		if ((pid_t)*pid != getpid() && bpf_map_update_elem(fd, pid, pid, BPF_ANY))
			scheduler->error = scheduler->error ?: last_error();
}

/* Starts a walk over all threads, or goes on with it. True if the ring must be read before the
 * rest. */
static bool walk(struct scheduler *scheduler, enum visit purpose)
{
	ssize_t size = -1;
	char pause;

	if (scheduler->walk_fd < 0) {
		scheduler->visit->bss->purpose = purpose;
		scheduler->visit->bss->missed = 0;
		scheduler->visit->bss->visit_ns = now_ns();
		if (purpose == VISIT_CLOSE)
			scheduler->waits->data->until_ns = scheduler->visit->bss->visit_ns;
		scheduler->walk_fd = bpf_iter_create(bpf_link__fd(scheduler->visit->links.visit));
	}
	while (scheduler->walk_fd >= 0 && (size = read(scheduler->walk_fd, &pause, 1)) < 0 &&
	       errno == EAGAIN)
		continue;
	if (size < 0)
		scheduler->error = scheduler->error ?: last_error();
	if (size <= 0)
		close_at(&scheduler->walk_fd);
	return size > 0;
}

static void adopt(struct scheduler *scheduler)
{
	scheduler->adopted_ns = now_ns();
	choose_processes(scheduler);
	walk(scheduler, VISIT_ADOPT);
}

/* True if it has more, once the ring is read. */
static bool snap(struct scheduler *scheduler)
{
	if (!scheduler->snapshot_ns) {
		if (scheduler->has_snapped)
			walk(scheduler, VISIT_FORGET);
		choose_processes(scheduler);
		scheduler->snapshot_ns = now_ns();
	}
	if (walk(scheduler, now_ns() < scheduler->snapshot_ns + SNAPSHOT_PATIENCE_NS ?
				    VISIT_SNAP :
				    VISIT_SNAP_LAST))
		return true;
	if (!scheduler->visit->bss->missed || scheduler->visit->bss->purpose == VISIT_SNAP_LAST)
		return false;
	/* The saved registers of a running thread are stale, so only an interrupt can catch it. */
	if (!scheduler->sampler.is_started)
		start_sampling(scheduler);
	usleep(SNAPSHOT_PAUSE_US);
	return true;
}

bool scheduler_snapshot(struct job *job)
{
	struct scheduler *scheduler = scheduler_of(job);

	if (snap(scheduler))
		return true;
	sampler_stop(&scheduler->sampler);
	scheduler->snapshot_ns = 0;
	scheduler->has_snapped = true;
	return false;
}

bool scheduler_flush(struct job *job, enum flush_reason reason)
{
	struct scheduler *scheduler = scheduler_of(job);

	if (reason != FLUSH_START)
		return walk(scheduler, reason == FLUSH_END ? VISIT_CLOSE : VISIT_CUT);
	/* A command is followed from its exec. */
	if (scheduler->job->environment->target->kind != TARGET_COMMAND)
		adopt(scheduler);
	return false;
}

void scheduler_tick(struct job *job)
{
	struct scheduler *scheduler = scheduler_of(job);
	const struct target *target = scheduler->job->environment->target;

	shelf_tick(scheduler->wake_ups);
	if ((target->comm_glob || target->cgroup_dir || job->narrowing) &&
	    now_ns() > scheduler->adopted_ns + ADOPTION_NS)
		adopt(scheduler);
}

int scheduler_follow_cpus(struct job *job)
{
	struct scheduler *scheduler = scheduler_of(job);

	return open_doorbell(scheduler) ?: sampler_renew(&scheduler->sampler);
}

void scheduler_close_batch(struct job *job, struct report *batch)
{
	struct scheduler *scheduler = scheduler_of(job);
	uint64_t unseen_ends = scheduler->waits->bss->unseen_wait_ends;

	report_add_counter(batch, "unseen_wait_ends", unseen_ends - scheduler->counted_unseen_ends);
	if (unseen_ends > scheduler->counted_unseen_ends)
		report_add_note(batch,
				"the kernel did not report every context switch, so some waits "
				"have no stack; health.unseen_wait_ends in JSON counts them");
	scheduler->counted_unseen_ends = unseen_ends;
	for (enum loss_cause cause = 0; cause < LOSS_CAUSE_COUNT; cause++) {
		uint64_t lost = scheduler->visit->bss->control.lost[cause];

		loss_add(batch, cause, lost - scheduler->counted_losses[cause]);
		scheduler->counted_losses[cause] = lost;
	}
	if (scheduler->error)
		report_add_note(batch,
				"some threads could not be visited (%s), so those that stayed "
				"blocked are missing",
				strerror(-scheduler->error));
}

bool scheduler_read(const struct collector *collector, struct job *job, const struct event *event,
		    struct cursor *record, struct sample *sample)
{
	struct shelf *wake_ups = scheduler_of(job)->wake_ups;

	if (event->flags & EVENT_WAKES) {
		wake_ups_receive(wake_ups, collector, job, event, record);
		return false;
	}
	if (!collect_read(collector, job, event, record, sample))
		return false;
	if (wake_ups)
		wake_ups_explain(wake_ups, job->batch, sample);
	uint64_t weight_ns = event->weight_ns;

	sample->is_estimated = event->flags & (EVENT_SAMPLED | EVENT_NO_STACK);
	/* A sampled wait stands for as many waits of its own length as make up its weight. */
	if ((event->flags & EVENT_SAMPLED) && event->duration_ns)
		sample->count = MAX((weight_ns + event->duration_ns / 2) / event->duration_ns, 1);
	sample->value = key_integer(weight_ns);
	sample->values = summary_of(weight_ns / sample->count, sample->count, &sample->bucket);
	sample->values.max += weight_ns % sample->count != 0;
	sample->values.sum = weight_ns;
	return true;
}

bool scheduler_read_futex(struct primitives *primitives, const struct sample *sample,
			  struct futex_wait *wait)
{
	const struct stack_capture *stack = &sample->stack;

	if (!sample->has_stack ||
	    !futex_wait_read(primitives, sample->event, &stack->record, stack->frames, wait))
		return false;
	if (stack->waits_in)
		futex_wait_explain(wait, &stack->wait);
	return true;
}

void scheduler_read_owner(const struct sample *sample, struct futex_wait *wait,
			  struct report *report)
{
	struct runtime_wait explained = wait->explained;

	if (!explained.has_owner)
		return;
	const struct runtime_stack *stack = &sample->stack.waits_in->stack;

	runtime_stack_operations(stack)->read_owner(stack, &explained);
	futex_wait_explain(wait, &explained);
	if (explained.is_owner_unknown)
		report_add_note(
			report,
			"pid %u waits for %s locks whose owners could not be read, so deadlocks "
			"through those were not checked",
			sample->event->pid, stack->process->runtime->name);
}
