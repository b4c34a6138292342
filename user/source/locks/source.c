#include "source/locks/source.h"

#include "source/blocked.h"
#include "source/parked.h"
#include "source/profile/source.h"
#include "source/scheduler.h"
#include "source/unseen_waits.h"
#include "wait/graph.h"

struct locks {
	struct scheduler *scheduler;
	struct parked *parked;
	struct primitives primitives;
	struct wait_graph unfinished;
	struct unseen_waits unseen;
	bool has_seen_contention;
};

static int locks_load(struct job *job)
{
	const struct locks_options *options = job->request.options;
	struct locks *locks = job->state = xcalloc(1, sizeof(*locks));
	struct report *model = job->model;

	model->labels.mode = report_add_string(model, "offcpu");
	model->period = NS_PER_S / PROFILE_DEFAULT_HZ;
	vec_push(&model->key_names, report_add_string(model, "lock"));
	vec_push(&model->key_names, report_add_string(model, "state"));
	locks->parked = parked_new(job, PARKED_SAMPLE_LOCKS);
	job->activity = xstrdup("waits for locks");
	return scheduler_new(job, WAITS_ON_FUTEXES, model->period,
			     options->has_wakers && !options->lacks_wakers, &locks->scheduler);
}

static const char *locks_site_name(struct job *job, uint32_t site)
{
	return lock_kind_name(LOCK_FUTEX);
}

static void locks_receive(struct job *job, const struct collector *collector,
			  const struct event *event, struct cursor *record)
{
	struct locks *locks = job->state;
	struct futex_wait wait = { 0 };
	AUTO_FREE char *name = NULL;
	struct sample sample;
	const struct stack_capture *stack = &sample.stack;

	if (!scheduler_read(collector, job, event, record, &sample))
		return;
	collect_unwind(collector, &sample);
	unseen_waits_meet(&locks->unseen, &sample);
	if (scheduler_read_futex(&locks->primitives, &sample, &wait)) {
		name = futex_lock_name(&wait, stack->process);
		if (event->flags & EVENT_UNFINISHED) {
			scheduler_read_owner(&sample, &wait, job->batch->report);
			wait_graph_add(&locks->unfinished, event, &stack->record, &wait,
				       stack->process);
		}
	}
	const char *keys[] = { name, lock_kind_state(wait.primitive.kind) };

	locks->has_seen_contention |= lock_kind_is_contended(wait.primitive.kind);
	sample.input.probe = lock_kind_name(wait.primitive.kind);
	sample.own_keys = keys;
	collect_add(collector, job, &sample);
}

static bool locks_flush(struct job *job, enum flush_reason reason)
{
	parked_flush(((struct locks *)job->state)->parked, reason);
	return scheduler_flush(job, reason);
}

static void locks_tick(struct job *job)
{
	scheduler_tick(job);
	parked_tick(((struct locks *)job->state)->parked);
}

static void locks_close_batch(struct job *job, struct report *batch)
{
	struct locks *locks = job->state;

	scheduler_close_batch(job, batch);
	unseen_waits_report(&locks->unseen, job, batch);
}

static void locks_finish(struct job *job, struct report *batch)
{
	struct locks *locks = job->state;

	if (!locks->has_seen_contention && !locks->unseen.runtimes.count &&
	    !parked_has_seen_tasks(locks->parked) && !job->request.query->filter)
		blocked_target_explain(job, "no contention for a lock was seen", batch);
	wait_graph_link(&locks->unfinished);
	wait_graph_add_deadlocks(&locks->unfinished, batch);
}

static void locks_release(struct job *job)
{
	struct locks *locks = job->state;

	scheduler_free(locks->scheduler);
	parked_free(locks->parked);
	primitives_free(&locks->primitives);
	wait_graph_free(&locks->unfinished);
	unseen_waits_free(&locks->unseen);
	free(locks);
}

const struct source source_locks = {
	.command = "locks",
	.inputs = INPUTS_COMMON | INPUT_BIT(INPUT_DURATION),
	.declaration = {
		.layout = LAYOUT_LOCKS,
		.traits = TRAIT_WEIGHS_VALUES | TRAIT_WAITS | TRAIT_DEADLOCKS,
		.noun = "wait",
		.caption = CAPTION_WAITING,
		.count = { "contentions" },
		.value = { "delay", UNIT_NANOSECONDS },
	},
	.load = locks_load,
	.attach = scheduler_attach,
	.site_name = locks_site_name,
	.receive = locks_receive,
	.flush = locks_flush,
	.follow_cpus = scheduler_follow_cpus,
	.tick = locks_tick,
	.close_batch = locks_close_batch,
	.finish = locks_finish,
	.release = locks_release,
};
