#include "agent/store.h"

#include <poll.h>

#include "agent/wording.h"
#include "report/merge.h"
#include "report/view.h"

#define CAPTURES_MAX_COUNT 8
#define WINDOW_MAX_BYTES (16 * MIB)

void store_init(struct store *store)
{
	*store = (struct store){ .containers = containers_new(),
				 .start_unix_ns = clock_ns(CLOCK_REALTIME),
				 .born_ns = now_ns(),
				 .updated_ns = now_ns() };
	for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++)
		store->pushed_ns[channel] = store->updated_ns;
	pthread_mutex_init(&store->lock, NULL);
	pthread_cond_init(&store->changed, NULL);
}

void store_free(struct store *store)
{
	while (store->jobs.count)
		store_remove_job(store, store->jobs.items[0]);
	vec_free(&store->jobs);
	vec_free(&store->captures);
	scrapers_free(&store->scrapers);
	deltas_free(&store->deltas);
	containers_free(store->containers);
	config_free(store->config);
}

void store_add_job(struct store *store, struct job_config *config, size_t number)
{
	struct stored_job *job = xcalloc(1, sizeof(*job));

	*job = (struct stored_job){ .config = config,
				    .number = number,
				    .start_unix_ns = clock_ns(CLOCK_REALTIME),
				    .born_ns = now_ns() };
	vec_insert(&store->jobs, config->is_default ? 0 : store->jobs.count, job);
}

void store_remove_job(struct store *store, struct stored_job *job)
{
	for (size_t i = store->jobs.count; i--;)
		if (store->jobs.items[i] == job)
			vec_remove(&store->jobs, i);
	/* A new job of the same name may have other keys, so the captures end here. */
	vec_each(&store->captures, capture)
		(*capture)->is_done |= streq((*capture)->job, job->config->name);
	pthread_cond_broadcast(&store->changed);
	for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++)
		report_free(job->unpushed[channel]);
	series_table_free(&job->series);
	history_free(&job->history);
	incidents_free(&job->incidents);
	job_config_free(job->config);
	free(job);
}

struct stored_job *store_job_named(const struct store *store, const char *name)
{
	vec_each(&store->jobs, job)
		if (streq((*job)->config->name, name))
			return *job;
	return NULL;
}

struct stored_job *store_job_numbered(const struct store *store, size_t number)
{
	size_t index = 0;

	while (store->jobs.items[index]->number != number)
		index++;
	return store->jobs.items[index];
}

/*
 * Gives an interval a time slice and a wall-clock start. The reporter's own start time adds up
 * durations, so it is wrong after a reload or a suspend.
 */
static struct report *place_in_time(const struct report *interval)
{
	struct report *report = report_new_like(interval);

	report->slice_ns = NS_PER_S;
	report_merge(report, interval, &(struct merge_options){ .spreads_rows = true });
	report->start_unix_ns = clock_ns(CLOCK_REALTIME) - interval->duration_ns;
	return report;
}

/* Frees the places of clients that have given up. Their threads then wake, and reply to nobody. */
static void end_abandoned_captures(struct store *store)
{
	for (size_t i = store->captures.count; i--;) {
		struct capture *capture = store->captures.items[i];

		if (poll(&(struct pollfd){ capture->client_fd, POLLRDHUP, 0 }, 1, 0) <= 0)
			continue;
		capture->is_done = true;
		vec_remove(&store->captures, i);
		pthread_cond_broadcast(&store->changed);
	}
}

static void feed_captures(struct store *store, const struct stored_job *job,
			  const struct report *interval)
{
	vec_each(&store->captures, each) {
		struct capture *capture = *each;

		if (capture->is_done || !streq(capture->job, job->config->name))
			continue;
		window_add(&capture->report, interval, WINDOW_MAX_BYTES);
		capture->is_done =
			capture->report->duration_ns + NS_PER_S / 2 > capture->duration_ns;
		if (capture->is_done)
			pthread_cond_broadcast(&store->changed);
	}
}

static bool goes_to(const struct job_config *job, enum channel channel)
{
	if (job->type->logs_rows)
		return channel == CHANNEL_OTLP_LOGS;
	return job->setup->query.has_stack &&
	       (channel == CHANNEL_OTLP_PROFILES || channel == CHANNEL_PYROSCOPE);
}

/* A look replaces the one before it. Returns whether it shows more deadlocks than that did. */
static bool begin_look(struct stored_job *job, const struct report *look)
{
	uint64_t known = job->deadlock_count;

	history_free(&job->history);
	job->deadlock_count = look->deadlocks.count ? vec_last(&look->deadlocks)->cycle + 1 : 0;
	return job->deadlock_count > known;
}

static void add_health(struct stored_job *job, const struct report *interval)
{
	CLEANUP(health_free) struct health health = report_health(interval);

	job->events += health.events;
	job->lost += interval->lost;
	for (enum loss_cause cause = 0; cause < LOSS_CAUSE_COUNT; cause++)
		job->lost_by[cause] += loss_count(interval, cause);
	job->stacks += health.stacks;
	job->stacks_complete += health.stacks_complete;
	job->missed_processes += report_counter(interval, "missed_processes");
	job->unprobed_files += report_counter(interval, "unprobed_files");
	job->skipped_samples += report_counter(interval, REPORT_SKIPPED_SAMPLES);
	job->overhead_ns += report_counter(interval, REPORT_OVERHEAD_NS);
	job->target_cpu_ns += report_counter(interval, REPORT_TARGET_CPU_NS);
	if (report_overhead_percent(interval) >= 0)
		job->overhead_percent = report_overhead_percent(interval);
}

struct report *store_add_interval(struct store *store, size_t number, const struct report *untimed,
				  bool *is_to_be_logged)
{
	struct report *interval = place_in_time(untimed);
	struct stored_job *job = store_job_numbered(store, number);

	/* Registers can hold pieces of a target's secrets. */
	if (!job->config->exports_strings)
		report_drop_facts(interval, "registers");
	store->updated_ns = now_ns();
	add_health(job, interval);
	const struct source_type *type = job->config->type;
	bool is_look = report_counter(interval, COUNTER_OF_LOOKS);

	*is_to_be_logged =
		is_look ? begin_look(job, interval) : type->logs_rows && interval->rows.count;
	if (is_look || !type->looks_once) {
		if (job_config_has_metrics(job->config))
			series_table_add(&job->series, job->config, interval, store->containers);
		if (type->logs_rows)
			incidents_add(&job->incidents, interval);
		else
			history_add(&job->history, interval, store->config->history_ns);
	}
	end_abandoned_captures(store);
	feed_captures(store, job, interval);
	for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++)
		if (store->config->endpoints[channel].url && goes_to(job->config, channel))
			window_add(&job->unpushed[channel], interval, WINDOW_MAX_BYTES);
	if (*is_to_be_logged)
		wording_adapt_notes(interval, type);
	return interval;
}

struct report *store_recall(const struct stored_job *job, uint64_t span_ns)
{
	const struct job_config *config = job->config;
	struct report *report = config->type->logs_rows ?
					incidents_report(&job->incidents, span_ns) :
					history_report(&job->history, span_ns);

	if (!report)
		return NULL;
	wording_adapt_notes(report, config->type);
	if (config->setup->query.has_stack && !config->needs_lines)
		report_add_counter(report, "lines_not_read", 1);
	return report;
}

int store_capture(struct store *store, struct capture *capture, const bool *is_cancelled)
{
	end_abandoned_captures(store);
	if (store->captures.count == CAPTURES_MAX_COUNT)
		return -EBUSY;
	vec_push(&store->captures, capture);
	while (!capture->is_done && !*is_cancelled)
		pthread_cond_wait(&store->changed, &store->lock);
	for (size_t i = store->captures.count; i--;)
		if (store->captures.items[i] == capture)
			vec_remove(&store->captures, i);
	return 0;
}
