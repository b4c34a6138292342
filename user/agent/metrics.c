#include "agent/metrics.h"

#include <math.h>

#include "base/fs.h"
#include "proc/procfs.h"

struct visit {
	struct store *store;
	metric_writer write;
	void *context;
	struct metric metric;
	bool is_first;
	char name[128], help[256];
};

static void begin(struct visit *visit, struct metric metric)
{
	visit->metric = metric;
	visit->is_first = true;
}

static void put_point(struct visit *visit, struct metric_point *point)
{
	visit->write(visit->context, &visit->metric, visit->is_first, point);
	visit->is_first = false;
}

/* When a counter began. Both are 0 for a gauge. */
struct origin {
	uint64_t start_unix_ns, born_ns;
};

#define ORIGIN_OF(owner) ((struct origin){ (owner)->start_unix_ns, (owner)->born_ns })
#define NO_ORIGIN ((struct origin){ 0, 0 })

/* pairs alternates names and values, and ends with NULL. */
static void put(struct visit *visit, double value, struct origin origin, const label_vec *base,
		const char *const *pairs)
{
	CLEANUP(labels_free) label_vec labels = { 0 };

	if (base)
		labels_set_all(&labels, base);
	for (; pairs && *pairs; pairs += 2)
		labels_set(&labels, pairs[0], pairs[1]);
	put_point(visit, &(struct metric_point){ .labels = &labels,
						 .start_unix_ns = origin.start_unix_ns,
						 .born_ns = origin.born_ns,
						 .value = value });
}

#define LABELS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static void begin_of_job(struct visit *visit, const struct job_config *job, const char *suffix,
			 struct metric metric)
{
	snprintf(visit->name, sizeof(visit->name), "tracer_%s_%s", job->name, suffix);
	snprintf(visit->help, sizeof(visit->help), "%.100s, from the %s job %s.", metric.help,
		 job->type->name, job->name);
	begin(visit, (struct metric){ visit->name, metric.kind, metric.unit, visit->help });
}

/* Each bound is the top of one of our buckets, so the counts are exact. */
static void put_histogram(struct visit *visit, const struct job_config *job,
			  const struct series *series)
{
	struct metric_point point = { .labels = &series->labels,
				      .start_unix_ns = series->start_unix_ns,
				      .born_ns = series->born_ns,
				      .value =
					      (double)series->value.sum / job->unit->per_exported };
	size_t rank = 0;

	vec_each(&job->bounds, bound)
		vec_push(&point.buckets,
			 { (double)bucket_high(*bound) / job->unit->per_exported, 0 });
	vec_push(&point.buckets, { INFINITY, 0 });
	vec_each(&series->value.buckets, bucket) {
		while (rank < job->bounds.count && bucket->index > job->bounds.items[rank])
			rank++;
		point.buckets.items[rank].count += bucket->count;
	}
	put_point(visit, &point);
	vec_free(&point.buckets);
}

static void visit_series(struct visit *visit, const struct stored_job *job)
{
	const struct job_config *config = job->config;
	const struct series *series;

	begin_of_job(visit, config, "events",
		     (struct metric){ NULL, METRIC_COUNTER, "", "Events" });
	for (series = job->series.all; series; series = series->hh.next)
		put(visit, (double)series->count, ORIGIN_OF(series), &series->labels, NULL);
	begin_of_job(visit, config, "errors",
		     (struct metric){ NULL, METRIC_COUNTER, "", "Calls that failed" });
	for (series = job->series.all; series; series = series->hh.next)
		vec_each(&series->errors, error)
			put(visit, (double)error->count,
			    (struct origin){ series->start_unix_ns,
					     MAX(series->born_ns, error->born_ns) },
			    &series->labels, LABELS("error", error->name));
	if (!config->unit)
		return;
	begin_of_job(visit, config, config->unit->suffix,
		     (struct metric){ NULL, METRIC_HISTOGRAM, config->unit->otlp_name,
				      config->setup->query.value_name ?: "duration" });
	for (series = job->series.all; series; series = series->hh.next)
		put_histogram(visit, config, series);
}

/* A level, such as bytes held, is a gauge, and what adds up is a counter. */
static void visit_sample_type(struct visit *visit, const struct stored_job *job, size_t index)
{
	const struct report *model = job->series.model;
	const struct sample_type *type = &model->sample_types.items[index];
	const char *name = report_string(model, type->name),
		   *unit = report_string(model, type->unit);
	bool is_size = streq(unit, UNIT_BYTES), is_time = streq(unit, UNIT_NANOSECONDS);
	AUTO_FREE char *plain = label_name_from(name);
	AUTO_FREE char *suffix = xasprintf("%s%s", plain,
					   is_size ? "_bytes" :
					   is_time ? "_seconds" :
						     "");
	AUTO_FREE char *help =
		xasprintf("The %s of %s", type->is_level ? "last reading" : "sum", name);

	begin_of_job(visit, job->config, suffix,
		     (struct metric){ NULL, type->is_level ? METRIC_GAUGE : METRIC_COUNTER,
				      is_size ? "By" :
				      is_time ? "s" :
						"",
				      help });
	for (const struct series *series = job->series.all; series; series = series->hh.next)
		put(visit, (double)series->samples.items[index] / (is_time ? NS_PER_S : 1),
		    type->is_level ? NO_ORIGIN : ORIGIN_OF(series), &series->labels, NULL);
}

static void visit_sample_types(struct visit *visit, const struct stored_job *job)
{
	for (size_t i = 0; job->series.model && i < job->series.model->sample_types.count; i++)
		visit_sample_type(visit, job, i);
}

static void visit_last_look(struct visit *visit, const struct stored_job *job)
{
	begin_of_job(visit, job->config, job->config->type->gauge_name,
		     (struct metric){ NULL, METRIC_GAUGE, "", "How many the last look found" });
	for (const struct series *series = job->series.all; series; series = series->hh.next)
		if (!series->counts_tasks)
			put(visit, (double)series->count, NO_ORIGIN, &series->labels, NULL);
	begin_of_job(
		visit, job->config, "tasks",
		(struct metric){ NULL, METRIC_GAUGE, "", "Tasks on no thread at the last look" });
	for (const struct series *series = job->series.all; series; series = series->hh.next)
		if (series->counts_tasks)
			put(visit, (double)series->count, NO_ORIGIN, &series->labels, NULL);
	begin_of_job(visit, job->config, "deadlocks",
		     (struct metric){ NULL, METRIC_GAUGE, "", "Deadlocks at the last look" });
	put(visit, (double)job->deadlock_count, NO_ORIGIN, NULL, NULL);
}

static void visit_health(struct visit *visit)
{
	static const struct {
		const char *name, *help;
		size_t offset;
	} counters[] = {
		{ "tracer_agent_events", "Samples, hits, calls or crashes that a job counted.",
		  offsetof(struct stored_job, events) },
		{ "tracer_agent_lost_events", "Events that were lost, for any cause.",
		  offsetof(struct stored_job, lost) },
		{ "tracer_agent_overflow_events", "Events beyond a job's cap on series.",
		  offsetof(struct stored_job, series.overflowed) },
		{ "tracer_agent_missed_processes", "Selected processes that could not be followed.",
		  offsetof(struct stored_job, missed_processes) },
		{ "tracer_agent_unprobed_files", "Files that lacked the probes of a job.",
		  offsetof(struct stored_job, unprobed_files) },
		{ "tracer_agent_stacks", "Stacks that were taken.",
		  offsetof(struct stored_job, stacks) },
		{ "tracer_agent_complete_stacks", "Stacks that reached their thread's first frame.",
		  offsetof(struct stored_job, stacks_complete) },
		{ "tracer_agent_skipped_samples",
		  "Samples that were not taken, to limit the overhead.",
		  offsetof(struct stored_job, skipped_samples) },
	};

	for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
		begin(visit,
		      (struct metric){ counters[i].name, METRIC_COUNTER, "", counters[i].help });
		vec_each(&visit->store->jobs, job)
			put(visit,
			    (double)*(const uint64_t *)((const char *)*job + counters[i].offset),
			    ORIGIN_OF(*job), NULL, LABELS("name", (*job)->config->name));
	}
	begin(visit, (struct metric){ "tracer_agent_lost_events_by_cause", METRIC_COUNTER, "",
				      "Events that were lost, for each cause." });
	vec_each(&visit->store->jobs, job)
		for (enum loss_cause cause = 0; cause < LOSS_CAUSE_COUNT; cause++)
			put(visit, (double)(*job)->lost_by[cause], ORIGIN_OF(*job), NULL,
			    LABELS("name", (*job)->config->name, "cause", loss_name(cause)));
	begin(visit, (struct metric){ "tracer_agent_series", METRIC_GAUGE, "",
				      "Sets of labels that a job has." });
	vec_each(&visit->store->jobs, job)
		put(visit, HASH_COUNT((*job)->series.all), NO_ORIGIN, NULL,
		    LABELS("name", (*job)->config->name));
}

static void visit_overhead(struct visit *visit)
{
	begin(visit, (struct metric){ "tracer_agent_target_overhead_percent", METRIC_GAUGE, "",
				      "The share of its targets' CPU time that a job last took." });
	vec_each(&visit->store->jobs, job)
		if ((*job)->target_cpu_ns)
			put(visit, (*job)->overhead_percent, NO_ORIGIN, NULL,
			    LABELS("name", (*job)->config->name));
	begin(visit, (struct metric){ "tracer_agent_target_overhead_seconds", METRIC_COUNTER, "s",
				      "CPU time that a job took from its targets." });
	vec_each(&visit->store->jobs, job)
		put(visit, (double)(*job)->overhead_ns / NS_PER_S, ORIGIN_OF(*job), NULL,
		    LABELS("name", (*job)->config->name));
	begin(visit, (struct metric){ "tracer_agent_target_cpu_seconds", METRIC_COUNTER, "s",
				      "CPU time of a job's targets, with what the job took." });
	vec_each(&visit->store->jobs, job)
		put(visit, (double)(*job)->target_cpu_ns / NS_PER_S, ORIGIN_OF(*job), NULL,
		    LABELS("name", (*job)->config->name));
}

static void visit_pushes(struct visit *visit)
{
	struct store *store = visit->store;
	struct sender_counts counts[CHANNEL_COUNT];
	const char *names[CHANNEL_COUNT];
	size_t count = 0;

	for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++) {
		if (store->senders[channel]) {
			names[count] = channel_names[channel];
			counts[count++] = sender_counts(store->senders[channel]);
		}
	}
	begin(visit, (struct metric){
			     "tracer_agent_pushes", METRIC_COUNTER, "",
			     "Requests that were sent, rejected, or dropped from a full queue." });
	for (size_t i = 0; i < count; i++) {
		put(visit, (double)counts[i].sent, ORIGIN_OF(store), NULL,
		    LABELS("to", names[i], "result", "sent"));
		put(visit, (double)counts[i].rejected, ORIGIN_OF(store), NULL,
		    LABELS("to", names[i], "result", "rejected"));
		put(visit, (double)counts[i].dropped, ORIGIN_OF(store), NULL,
		    LABELS("to", names[i], "result", "dropped"));
	}
	begin(visit, (struct metric){ "tracer_agent_push_retries", METRIC_COUNTER, "",
				      "Tries that failed, and were to be repeated." });
	for (size_t i = 0; i < count; i++)
		put(visit, (double)counts[i].retries, ORIGIN_OF(store), NULL,
		    LABELS("to", names[i]));
	begin(visit, (struct metric){ "tracer_agent_push_queue_bytes", METRIC_GAUGE, "By",
				      "What waits to be sent." });
	for (size_t i = 0; i < count; i++)
		put(visit, (double)counts[i].queued_bytes, NO_ORIGIN, NULL, LABELS("to", names[i]));
}

static void put_single(struct visit *visit, struct metric metric, double value)
{
	begin(visit, metric);
	put(visit, value, metric.kind == METRIC_COUNTER ? ORIGIN_OF(visit->store) : NO_ORIGIN, NULL,
	    NULL);
}

static void visit_process(struct visit *visit)
{
	const struct store *store = visit->store;
	AUTO_FREE char *pages = fs_read_text("/proc/self/statm");
	CLEANUP(u32_vec_free) u32_vec fds = { 0 };

	procfs_list("/proc/self/fd", &fds);
	put_single(visit,
		   (struct metric){
			   "tracer_agent_cpu_seconds", METRIC_COUNTER, "s",
			   "CPU time of the agent's threads; its BPF programs run in others." },
		   (double)clock_ns(CLOCK_PROCESS_CPUTIME_ID) / NS_PER_S);
	put_single(visit,
		   (struct metric){ "tracer_agent_resident_bytes", METRIC_GAUGE, "By",
				    "Resident memory, in which the ring buffer counts twice." },
		   strtod(strchr(pages ?: "", ' ') ?: "", NULL) * getpagesize());
	put_single(
		visit,
		(struct metric){ "tracer_agent_open_fds", METRIC_GAUGE, "", "Open descriptors." },
		(double)fds.count);
	put_single(visit,
		   (struct metric){ "tracer_agent_start_time_seconds", METRIC_GAUGE, "s",
				    "When the agent started, since 1970." },
		   (double)store->start_unix_ns / NS_PER_S);
	put_single(visit,
		   (struct metric){
			   "tracer_agent_last_reload_failed", METRIC_GAUGE, "",
			   "1 while an older config is in force, because the last was refused." },
		   store->last_reload_failed);
	put_single(visit,
		   (struct metric){
			   "tracer_agent_dropped_messages", METRIC_COUNTER, "",
			   "Messages dropped because standard output or error was not read." },
		   (double)store->dropped_messages);
	begin(visit, (struct metric){ "tracer_agent_reloads", METRIC_COUNTER, "",
				      "Times that the config was read again." });
	put(visit, (double)store->good_reloads, ORIGIN_OF(store), NULL, LABELS("result", "ok"));
	put(visit, (double)store->bad_reloads, ORIGIN_OF(store), NULL, LABELS("result", "failed"));
}

void metrics_visit(struct store *store, metric_writer write, void *context)
{
	struct visit visit = { .store = store, .write = write, .context = context };

	vec_each(&store->jobs, job)
		if ((*job)->config->exports_sample_types)
			visit_sample_types(&visit, *job);
		else if ((*job)->config->type->gauge_name)
			visit_last_look(&visit, *job);
		else
			visit_series(&visit, *job);
	visit_health(&visit);
	visit_overhead(&visit);
	visit_pushes(&visit);
	visit_process(&visit);
}
