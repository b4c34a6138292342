#include "trace/reporter.h"

#include "base/worker.h"
#include "report/merge.h"
#include "trace/advice.h"

struct job_reports {
	struct report *total, *interval;
};

struct reporter {
	struct worker *worker;
	struct symbolizer *symbolizer;
	struct report_sink sink;
	VEC(struct job_reports) jobs;
};

struct task {
	struct reporter *reporter;
	size_t job;
	struct batch *batch;
	bool ends_interval;
};

int reporter_new(size_t job_count, struct report_sink sink, struct kernel_namer kernel,
		 struct reporter **result)
{
	AUTO_FREE struct reporter *reporter = xcalloc(1, sizeof(*reporter));
	int error = worker_new("tracer-report", &reporter->worker);

	if (error)
		return error;
	reporter->symbolizer = symbolizer_new(kernel);
	reporter->sink = sink;
	vec_extend(&reporter->jobs, job_count);
	*result = take(reporter);
	return 0;
}

void reporter_free(struct reporter *reporter)
{
	if (!reporter)
		return;
	worker_free(reporter->worker);
	vec_each(&reporter->jobs, job) {
		report_free(job->total);
		report_free(job->interval);
	}
	vec_free(&reporter->jobs);
	symbolizer_free(reporter->symbolizer);
	free(reporter);
}

static int compare_events(const void *left, const void *right)
{
	const struct report_event *a = left, *b = right;

	return ORDER(a->time_ns, b->time_ns);
}

static void complete(struct reporter *reporter, struct report **report)
{
	symbolizer_finish(reporter->symbolizer, report);
	advice_add(*report);
}

static void stream(struct reporter *reporter, const struct task *task, struct report *named)
{
	struct job_reports *job = &reporter->jobs.items[task->job];

	if (reporter->sink.events && named->events.count) {
		vec_sort(&named->events, compare_events);
		reporter->sink.events(reporter->sink.context, named);
	}
	if (!reporter->sink.interval)
		return;
	if (!job->interval) {
		job->interval = report_new_like(named);
		job->interval->start_unix_ns += job->total->duration_ns;
	}
	report_merge(job->interval, named, &(struct merge_options){ .drops_slices = true });
	if (task->ends_interval) {
		complete(reporter, &job->interval);
		reporter->sink.interval(reporter->sink.context, task->job, job->interval);
		report_free(take(job->interval));
	}
}

static void run_task(void *opaque)
{
	AUTO_FREE struct task *task = opaque;
	struct reporter *reporter = task->reporter;
	struct job_reports *job = &reporter->jobs.items[task->job];

	job->total = job->total ?: report_new_like(task->batch->report);
	if (reporter->sink.events || reporter->sink.interval) {
		CLEANUP(report_free_at) struct report *named = report_new_like(job->total);

		batch_merge(task->batch, reporter->symbolizer, true, named);
		stream(reporter, task, named);
		report_merge(job->total, named, &(struct merge_options){ 0 });
	} else {
		batch_merge(task->batch, reporter->symbolizer, false, job->total);
	}
	batch_free(task->batch);
}

void reporter_submit(struct reporter *reporter, size_t job, struct batch *batch, bool ends_interval)
{
	struct task *task = xcalloc(1, sizeof(*task));

	*task = (struct task){ reporter, job, batch, ends_interval };
	worker_submit(reporter->worker, run_task, task);
}

bool reporter_is_busy(struct reporter *reporter)
{
	return worker_backlog(reporter->worker) >= 2 * reporter->jobs.count;
}

struct report *reporter_take_total(struct reporter *reporter, size_t job)
{
	worker_wait(reporter->worker);
	complete(reporter, &reporter->jobs.items[job].total);
	return take(reporter->jobs.items[job].total);
}
