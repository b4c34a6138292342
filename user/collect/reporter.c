#include "collect/reporter.h"

#include "base/log.h"
#include "base/text.h"
#include "base/worker.h"
#include "collect/advice.h"
#include "report/merge.h"
#include "report/view.h"

#define PROGRESS_POLL_US 2000
#define PROGRESS_EVERY_NS (100 * NS_PER_MS)

struct job_reports {
	struct report *total, *interval;
	uint64_t elapsed_ns;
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
	reporter->symbolizer = symbolizer_new(kernel, NAME_WITH_LINES);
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
	if (!reporter->sink.keeps_no_totals)
		advice_add(*report);
}

static bool has_open_report(const struct reporter *reporter)
{
	vec_each(&reporter->jobs, job)
		if (job->total || job->interval)
			return true;
	return false;
}

/* It takes *batch_report if nothing else needs it. */
static void stream(struct reporter *reporter, const struct task *task, struct report **batch_report)
{
	struct report *named = *batch_report;
	struct job_reports *job = &reporter->jobs.items[task->job];

	if (reporter->sink.events) {
		vec_sort(&named->events, compare_events);
		reporter->sink.events(reporter->sink.context, task->job, named);
	}
	if (!reporter->sink.interval)
		return;
	if (!job->interval) {
		bool is_spare = !job->total && !reporter->sink.events;

		job->interval = is_spare ? take(*batch_report) : report_new_like(named);
		job->interval->start_unix_ns += job->elapsed_ns;
		vec_each(&job->interval->rows, row)
			row->slices.count = 0;
	}
	if (job->interval != named)
		report_merge(job->interval, named, &(struct merge_options){ .drops_slices = true });
	job->elapsed_ns += named->duration_ns;
	if (task->ends_interval) {
		complete(reporter, &job->interval);
		reporter->sink.interval(reporter->sink.context, task->job, job->interval);
		report_free(take(job->interval));
		if (!has_open_report(reporter))
			symbolizer_forget(reporter->symbolizer);
	}
}

static void run_task(void *opaque)
{
	AUTO_FREE struct task *task = opaque;
	struct reporter *reporter = task->reporter;
	struct job_reports *job = &reporter->jobs.items[task->job];
	const struct report_sink *sink = &reporter->sink;
	bool asks_for_lines = sink->needs_lines && sink->needs_lines(sink->context, task->job);

	symbolizer_set_detail(reporter->symbolizer, asks_for_lines || !sink->keeps_no_totals ?
							    NAME_WITH_LINES :
							    NAME_FUNCTION);
	if (!job->total && !reporter->sink.keeps_no_totals)
		job->total = report_new_like(task->batch->report);
	if (reporter->sink.events || reporter->sink.interval) {
		CLEANUP(report_free_at) struct report *named = report_new_like(task->batch->report);

		batch_merge(task->batch, reporter->symbolizer, true, named);
		stream(reporter, task, &named);
		if (job->total)
			report_merge(job->total, named, &(struct merge_options){ 0 });
	} else if (job->total) {
		batch_merge(task->batch, reporter->symbolizer, false, job->total);
	}
	/* Crashes and dumps are rare, and one file's DWARF can outweigh all the rest. */
	if (asks_for_lines && report_lists_threads(task->batch->report))
		batch_close_debug_info(task->batch);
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

bool reporter_is_idle(struct reporter *reporter)
{
	return !worker_backlog(reporter->worker);
}

void reporter_wait(struct reporter *reporter)
{
	worker_wait(reporter->worker);
}

static void show_progress(struct reporter *reporter)
{
	uint64_t before = symbolizer_progress(reporter->symbolizer), shown_ns = now_ns();

	for (; worker_backlog(reporter->worker); usleep(PROGRESS_POLL_US)) {
		if (now_ns() < shown_ns + PROGRESS_EVERY_NS)
			continue;
		shown_ns = now_ns();
		log_status("reading symbols: %s addresses named",
			   format_count(symbolizer_progress(reporter->symbolizer) - before).text);
	}
	log_status_clear();
}

struct report *reporter_take_total(struct reporter *reporter, size_t job)
{
	/* It would garble what a stream writes there. */
	if (isatty(STDERR_FILENO) && !reporter->sink.events && !reporter->sink.interval)
		show_progress(reporter);
	worker_wait(reporter->worker);
	if (!reporter->jobs.items[job].total)
		return NULL;
	symbolizer_await(reporter->symbolizer);
	complete(reporter, &reporter->jobs.items[job].total);
	return take(reporter->jobs.items[job].total);
}
