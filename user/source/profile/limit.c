#include "source/profile/limit.h"

#include "base/log.h"
#include "base/text.h"
#include "source/profile/source.h"

/* Less than this is not worth a warning: it may be a short run's first samples, or an idle
 * target's few waits. */
#define WARNING_MIN_NS (20 * NS_PER_MS)
#define WARNING_MIN_SHARE_OF_CPU 0.005
/* One slow sample costs a few ticks, which changes nothing. */
#define NOTE_MIN_SKIPPED_TICKS 10

static uint64_t tick_ns(const struct profile_options *options)
{
	return options->period ?: NS_PER_S / (options->frequency_hz ?: PROFILE_DEFAULT_HZ);
}

uint64_t profile_limit_allowed_ns(const struct job *job)
{
	const struct profile_options *options = job->request.options;

	return options->limit.lowers_rate ? tick_ns(options) * options->limit.percent / 100 : 0;
}

static char *describe_lowering(const struct job *job)
{
	const struct profile_options *options = job->request.options;
	struct spending spent = overhead_spending(job);
	double hz = NS_PER_S / (double)tick_ns(options);

	if (spent.skipped_ticks < NOTE_MIN_SKIPPED_TICKS)
		return NULL;
	return xasprintf(
		"sampling at %.0f Hz would take over %lu%% of a process's CPU time, so the "
		"rate was lowered there, to %.3g Hz on average; each sample weighs more, "
		"so times and shares stay true. %s sets the limit",
		hz, options->limit.percent,
		hz * (1 - (double)spent.skipped_ticks / (double)spent.ticks),
		options->limit.is_for_agent ? "\"max_overhead\"" : "--max-overhead");
}

static const char *remedy(const struct profile_options *options)
{
	if (options->mode != MODE_CPU)
		return "most of that is for the stacks of waits, so trace fewer threads with "
		       "--where";
	if (!profile_samples_by_time(options))
		return "a longer period takes less";
	return options->limit.is_for_agent ?
		       "lower \"frequency\", or give \"max_overhead\" to have it lowered as "
		       "needed" :
		       "lower -F, or give --max-overhead to have it lowered as needed";
}

static char *describe_excess(const struct job *job)
{
	const struct profile_options *options = job->request.options;
	double spent_ns = (double)job->overhead.total_ns;
	double percent = MIN(100 * spent_ns / (double)MAX(job->overhead.total_cpu_ns, 1), 100);
	double elapsed_ns = (double)(clock_ns(CLOCK_REALTIME) - job->model->start_unix_ns);

	if (!options->limit.percent || (options->limit.lowers_rate && options->mode == MODE_CPU) ||
	    percent <= (double)options->limit.percent || spent_ns < WARNING_MIN_NS ||
	    spent_ns < WARNING_MIN_SHARE_OF_CPU * elapsed_ns)
		return NULL;
	return xasprintf("profiling took %.1f%% of the target's CPU time, which is over %lu%%; %s",
			 percent, options->limit.percent, remedy(options));
}

/* A run without end has no last report to say it in. */
void profile_limit_tick(struct job *job)
{
	struct profile_limit *limit = &((struct profile_options *)job->request.options)->limit;

	if (!limit->is_for_agent || limit->has_logged)
		return;
	AUTO_FREE char *message = describe_lowering(job) ?: describe_excess(job);

	if (message)
		log_info("%s", message);
	limit->has_logged = message;
}

void profile_limit_finish(struct job *job, struct report *batch)
{
	AUTO_FREE char *lowering = describe_lowering(job), *excess = describe_excess(job);

	if (lowering)
		report_add_note(batch, "%s", lowering);
	if (excess)
		report_add_note(batch, "%s", excess);
}
