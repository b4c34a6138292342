#include "source/profile/off_cpu.h"

#include "source/scheduler.h"

struct waits {
	struct scheduler *scheduler;
};

static void waits_declare(const struct job *job, struct declaration *declaration)
{
	const struct profile_options *options = job->request.options;

	if (options->mode != MODE_WALL)
		return;
	declaration->title = "wall profile";
	declaration->caption = CAPTION_WALL;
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
	job->activity = xstrdup(is_wall ? "wall time" : "time off the CPU");
	job->overhead.tick_allowed_ns = profile_limit_allowed_ns(job);
	return scheduler_new(job, is_wall ? WAITS_AND_RUNNING : WAITS_ALL, model->period,
			     &waits->scheduler);
}

static const char *waits_site_name(struct job *job, uint32_t site)
{
	return site == STATE_RUNNING ? profile_events->name : "wait";
}

static void waits_receive(struct job *job, const struct collector *collector,
			  const struct event *event, struct cursor *record)
{
	struct sample sample;

	if (scheduler_read(collector, job, event, record, &sample))
		collect_add(collector, job, &sample);
}

static void waits_tick(struct job *job)
{
	scheduler_tick(job);
	profile_limit_tick(job);
}

static void waits_release(struct job *job)
{
	struct waits *waits = job->state;

	scheduler_free(waits->scheduler);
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
	.flush = scheduler_flush,
	.tick = waits_tick,
	.awaits_readers = true,
	.follow_cpus = scheduler_follow_cpus,
	.close_batch = scheduler_close_batch,
	.finish = profile_limit_finish,
	.release = waits_release,
};
