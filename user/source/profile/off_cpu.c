#include "source/profile/off_cpu.h"

#include "arch/syscall.h"
#include "source/parked.h"
#include "source/profile/tails.h"
#include "source/scheduler.h"

struct waits {
	struct scheduler *scheduler;
	struct primitives primitives;
	struct shelf *tails; /* NULL unless running time is summed */
	struct parked *parked; /* NULL without --tasks */
};

static void waits_declare(const struct job *job, struct declaration *declaration)
{
	const struct profile_options *options = job->request.options;

	if (options->mode != MODE_WALL)
		return;
	declaration->title = "wall profile";
	declaration->caption =
		options->samples_tasks ? "in all threads and tasks together" : CAPTION_WALL;
	declaration->value.name = "wall";
}

static int waits_load(struct job *job)
{
	const struct profile_options *options = job->request.options;
	struct waits *waits = job->state = xcalloc(1, sizeof(*waits));
	bool is_wall = options->mode == MODE_WALL;
	struct report *model = job->model;

	model->labels.mode = report_add_string(model, is_wall ? "wall" : "offcpu");
	model->period = options->period ?: NS_PER_S / (options->frequency_hz ?: PROFILE_DEFAULT_HZ);
	waits->parked = options->samples_tasks ? parked_new(job, PARKED_SAMPLE) : NULL;
	job->activity = xstrdup(is_wall ? "wall time" : "time off the CPU");
	job->overhead.tick_allowed_ns = profile_limit_allowed_ns(job);
	if (is_wall && !job->request.query->lists_events)
		waits->tails = tails_new(model);
	return scheduler_new(job, is_wall ? WAITS_AND_RUNNING : WAITS_ALL, model->period,
			     options->has_wakers, &waits->scheduler);
}

static const char *waits_site_name(struct job *job, uint32_t site)
{
	return site == STATE_RUNNING ? profile_events->name : "wait";
}

static void waits_receive(struct job *job, const struct collector *collector,
			  const struct event *event, struct cursor *record)
{
	struct waits *waits = job->state;
	struct sample sample;

	if (!scheduler_read(collector, job, event, record, &sample))
		return;
	bool has_tail = waits->tails && sample.site == STATE_RUNNING;

	if (has_tail && !sample.has_stack)
		tails_place(waits->tails, job->batch, &sample);
	uint32_t row = collect_add(collector, job, &sample);

	if (has_tail && sample.has_stack && row != INTERN_NONE)
		tails_remember(waits->tails, &sample, job->batch, row);
}

/* What a blocked thread waits for, as far as that can be told without asking /proc. */
static void waits_describe(struct job *job, const struct sample *sample, uint32_t row)
{
	struct report *report = job->batch->report;
	struct waits *waits = job->state;
	struct futex_wait wait;

	if (sample->site <= STATE_RUNNABLE || !sample->stack.process)
		return;
	const char *call = syscall_name(sample->stack.record.syscall);

	if (call)
		report_add_fact(report, row, "wait", "syscall", key_string(report, call));
	if (!scheduler_read_futex(&waits->primitives, sample, &wait))
		return;
	report_add_fact(report, row, "wait", "kind",
			key_string(report, lock_kind_name(wait.primitive.kind)));
	if (!lock_kind_is_contended(wait.primitive.kind))
		return;
	AUTO_FREE char *lock = futex_lock_name(&wait, sample->stack.process);

	report_add_fact(report, row, "wait", FACT_OBJECT, key_string(report, lock));
}

static bool waits_flush(struct job *job, enum flush_reason reason)
{
	parked_flush(((struct waits *)job->state)->parked, reason);
	return scheduler_flush(job, reason);
}

static void waits_tick(struct job *job)
{
	struct waits *waits = job->state;

	shelf_tick(waits->tails);
	scheduler_tick(job);
	parked_tick(waits->parked);
	profile_limit_tick(job);
}

static void waits_release(struct job *job)
{
	struct waits *waits = job->state;

	scheduler_free(waits->scheduler);
	primitives_free(&waits->primitives);
	shelf_free(waits->tails);
	parked_free(waits->parked);
	free(waits);
}

const struct source source_waits = {
	.command = "profile",
	.inputs = INPUTS_COMMON | INPUT_BIT(INPUT_DURATION) | INPUT_BIT(INPUT_STATE),
	.declaration = {
		.layout = LAYOUT_PROFILE,
		.traits = TRAIT_WEIGHS_VALUES | TRAIT_WAITS,
		.title = "offcpu profile",
		.caption = CAPTION_WAITING,
		.count = { "events" },
		.value = { "off_cpu", UNIT_NANOSECONDS },
	},
	.declare = waits_declare,
	.load = waits_load,
	.attach = scheduler_attach,
	.site_name = waits_site_name,
	.receive = waits_receive,
	.describe = waits_describe,
	.flush = waits_flush,
	.tick = waits_tick,
	.awaits_readers = true,
	.follow_cpus = scheduler_follow_cpus,
	.close_batch = scheduler_close_batch,
	.finish = profile_limit_finish,
	.release = waits_release,
};
