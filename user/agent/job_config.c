#include "agent/job_config.h"

#include "agent/labels.h"
#include "base/log.h"
#include "base/parse.h"
#include "source/crash/source.h"
#include "source/syscalls/source.h"
#include "source/usdt/source.h"

#define SERIES_DEFAULT_COUNT 500
#define SERIES_MAX_COUNT 100000
#define KEEP_PROBES_DEFAULT_NS (3600 * NS_PER_S)
#define KEEP_PROBES_MAX_NS (NS_PER_S * 3600 * 24 * 31)
#define BOUNDS_MAX_COUNT 128
#define NAME_MAX_LENGTH 64
#define FREQUENCY_MAX_HZ 1000

#define KEYS_OF_JOBS "name", "type", "select", "max_series"
#define KEYS_OF_QUERIES "by", "where", "hist", "unit", "buckets", "stack", "export_strings"

static const char *const unit_names[] = { "ns", "us", "ms", "bytes", NULL };
static const struct value_unit units[] = { { "seconds", "s", 1e9 },
					   { "seconds", "s", 1e6 },
					   { "seconds", "s", 1e3 },
					   { "bytes", "By", 1 },
					   { "value", "", 1 } };

static const struct value_unit *const unit_ns = &units[0], *const unit_none = &units[4];

/* All that is being read. */
struct reading {
	struct document *document;
	const cJSON *item;
	struct job_config *job;
	struct source source; /* for the inputs that expressions may use */
};

static const cJSON *member(const struct reading *reading, const char *key)
{
	return document_member(reading->item, key);
}

static void read_selector(struct reading *reading)
{
	static const char *const fields[] = { "name", "exe", "cgroup", "container", "pod", NULL };
	const cJSON *select = member(reading, "select");

	document_object(reading->document, select, fields);
	for (enum select_field field = 0; field < SELECT_FIELD_COUNT; field++) {
		const cJSON *list = document_member(select, fields[field]);

		if (cJSON_IsArray(list) && !list->child)
			document_fail(reading->document, list,
				      "this is empty; give a pattern, or take the key out");
		document_each(list, item)
		{
			const char *pattern = document_string(reading->document, item, NULL);
			const char *problem =
				pattern ? selector_add(&reading->job->selector, field, pattern) :
					  NULL;

			if (problem)
				document_fail(reading->document, item, "%s %s", pattern, problem);
		}
	}
}

static bool read_expression(struct reading *reading, const cJSON *item,
			    bool (*parse)(struct query *query, struct expr_parser *parser))
{
	struct expr_parser parser = { .source = document_string(reading->document, item, NULL),
				      .inputs = reading->source.inputs,
				      .source_name = reading->source.command };

	if (!parser.source || parse(&reading->job->query, &parser))
		return parser.source;
	document_fail(reading->document, item, "%s", parser.error);
	log_caret(parser.source, parser.error_at);
	return false;
}

static void name_key(struct reading *reading, const cJSON *item, size_t known)
{
	AUTO_FREE char *name = label_name_from(item->string);
	query_key_vec *keys = &reading->job->query.keys;

	if (!streq(name, item->string)) {
		document_fail(reading->document, item, "this cannot name a label; try \"%s\"",
			      name);
	} else if (keys->count != known + 1) {
		document_fail(reading->document, item, "a label takes one expression of its own");
	} else {
		free(vec_last(keys)->name);
		vec_last(keys)->name = take(name);
	}
}

static void read_keys(struct reading *reading)
{
	const cJSON *by = member(reading, "by");
	const query_key_vec *keys = &reading->job->query.keys;
	bool has_names = cJSON_IsObject(by) && document_object(reading->document, by, NULL);

	for (const cJSON *item = has_names || cJSON_IsArray(by) ? by->child : by; item;
	     item = item == by ? NULL : item->next) {
		size_t known = keys->count;

		if (read_expression(reading, item, query_parse_keys) && has_names)
			name_key(reading, item, known);
		for (size_t i = known; i < keys->count && !reading->job->exports_strings; i++)
			if (keys->items[i].expr->code == STEP_READ_STRING)
				document_fail(reading->document, item,
					      "this would export strings from the target's memory; "
					      "allow that with \"export_strings\": true");
	}
}

static bool read_bound(const struct reading *reading, const cJSON *item, wide_int *bound)
{
	const struct value_unit *unit = reading->job->unit;
	uint64_t ns;

	if (cJSON_IsNumber(item) && item->valuedouble > -9e18 && item->valuedouble < 9e18) {
		*bound = (int64_t)item->valuedouble;
		return (double)*bound == item->valuedouble;
	}
	if (unit->per_exported == 1 || parse_duration(cJSON_GetStringValue(item) ?: "", &ns))
		return false;
	*bound = ns / (NS_PER_S / (uint64_t)unit->per_exported);
	return true;
}

static void add_bound(struct job_config *job, wide_int bound)
{
	if (!job->bounds.count || bucket_of(bound) > *vec_last(&job->bounds))
		vec_push(&job->bounds, bucket_of(bound));
}

static void read_bounds(struct reading *reading)
{
	const cJSON *list = member(reading, "buckets");
	struct job_config *job = reading->job;
	wide_int bound = 0, last = 0;

	/* From 255 ns to 69 s, or from below zero to 4 billion. */
	if (!list && job->unit == unit_none)
		add_bound(job, -1);
	for (int bits = job->unit == unit_ns ? 8 : 0;
	     !list && bits <= (job->unit == unit_ns ? 36 : 32); bits++)
		add_bound(job, (1LL << bits) - 1);
	document_each(list, item)
	{
		if (!read_bound(reading, item, &bound))
			document_fail(reading->document, item,
				      "this takes a whole number in the value's own unit or, for a "
				      "time, a duration such as \"5ms\"");
		else if (job->bounds.count && bound <= last)
			document_fail(reading->document, item,
				      "give the bounds in ascending order");
		else
			add_bound(job, last = bound);
	}
	if (job->bounds.count > BOUNDS_MAX_COUNT)
		document_fail(reading->document, list, "give at most %d bounds", BOUNDS_MAX_COUNT);
}

static void read_query(struct reading *reading)
{
	struct query *query = &reading->job->query;
	const cJSON *where = member(reading, "where");

	read_keys(reading);
	document_each(where, item) read_expression(reading, item, query_parse_filter);
	query->has_stack |= document_flag(reading->document, member(reading, "stack"), false);
}

static void read_value(struct reading *reading, bool times_by_default)
{
	struct query *query = &reading->job->query;
	const cJSON *about_value = member(reading, "unit") ?: member(reading, "buckets");

	if (!read_expression(reading, member(reading, "hist"), query_parse_value) &&
	    !query->value_name && times_by_default) {
		query->value = expr_input(INPUT_DURATION);
		query->value_name = xstrdup("duration");
	}
	if (!query->value) {
		if (about_value && !member(reading, "hist"))
			document_fail(reading->document, about_value,
				      "this job has no histogram; give it a value with \"hist\"");
		return;
	}
	bool is_time = query->value->code == STEP_INPUT && query->value->detail == INPUT_DURATION;

	reading->job->unit = &units[document_choice(reading->document, member(reading, "unit"),
						    unit_names, is_time ? 0 : unit_none - units)];
	read_bounds(reading);
}

static void read_patterns(struct reading *reading, const char *key, enum pattern_syntax syntax,
			  pattern_vec *patterns)
{
	const cJSON *list = member(reading, key);

	document_each(list, item)
	{
		const char *typed = document_string(reading->document, item, NULL);

		if (typed && patterns_add(patterns, typed, syntax))
			document_fail(reading->document, item, "the line above is about this");
	}
}

static void need_patterns(struct reading *reading, const char *key, const char *example)
{
	const cJSON *list = member(reading, key);

	if (!list || (cJSON_IsArray(list) && !list->child))
		document_fail(reading->document, reading->item,
			      "say what to trace, as in \"%s\": [\"%s\"]", key, example);
}

static void read_usdt(struct reading *reading)
{
	pattern_vec *patterns = &reading->job->func.filter.patterns;

	reading->job->request.options = patterns;
	need_patterns(reading, "probes", "provider:name");
	read_patterns(reading, "probes", PATTERN_USDT, patterns);
	read_value(reading, false);
}

static void read_func(struct reading *reading)
{
	static const char *const methods[] = { "auto", "trampoline", "sites", NULL };
	struct document *document = reading->document;
	struct func_options *options = reading->job->request.options = &reading->job->func;
	enum pattern_syntax syntax = document_flag(document, member(reading, "regex"), false) ?
					     PATTERN_REGEX :
					     PATTERN_GLOB;

	need_patterns(reading, "functions", "libssl:SSL_read");
	read_patterns(reading, "functions", syntax, &options->filter.patterns);
	read_patterns(reading, "exclude", syntax, &options->filter.exclusions);
	options->filter.min_size =
		document_number(document, member(reading, "min_size"), 0, UINT32_MAX, 0);
	options->returns =
		document_choice(document, member(reading, "returns"), methods, RETURNS_AUTO);
	options->max_overhead_percent = document_number(document, member(reading, "max_overhead"),
							0, 100, FUNC_DEFAULT_OVERHEAD_PERCENT);
	options->only_counts = document_flag(document, member(reading, "count"), false);
	if (options->only_counts) {
		reading->source.inputs &= ~INPUTS_AT_RETURN;
		reading->source.command = "a job that only counts";
	}
	read_value(reading, !options->only_counts);
}

static void read_syscalls(struct reading *reading)
{
	struct job_config *job = reading->job;
	const cJSON *list = member(reading, "calls");

	document_each(list, item)
	{
		const char *glob = document_string(reading->document, item, NULL);

		if (glob && syscalls_check_glob(glob))
			document_fail(reading->document, item, "the line above is about this");
		vec_push(&job->calls, xstrdup(glob ?: ""));
	}
	job->request.options = &job->calls;
	read_value(reading, true);
}

static void read_crash(struct reading *reading)
{
	crash_complete_query(&reading->job->query);
}

static void read_profile(struct reading *reading)
{
	struct job_config *job = reading->job;

	job->request.options = &job->profile;
	job->profile.event = profile_events;
	job->profile.frequency_hz = document_number(reading->document, member(reading, "frequency"),
						    1, FREQUENCY_MAX_HZ, AGENT_DEFAULT_HZ);
	job->query.has_stack = true;
	job->query.value = expr_input(INPUT_PERIOD);
	query_add_key(&job->query, "pid", expr_input(INPUT_PID));
	query_add_key(&job->query, "comm", expr_input(INPUT_COMM));
}

static const char *const kind_names[] = { "usdt", "func", "syscalls", "crash", NULL };

static const struct kind {
	const struct source *source;
	const char *row_label;
	void (*read)(struct reading *reading);
	const char *keys[24];
} kinds[] = {
	[JOB_USDT] = { &source_usdt,
		       "probe",
		       read_usdt,
		       { KEYS_OF_JOBS, KEYS_OF_QUERIES, "probes", "keep_probes" } },
	[JOB_FUNC] = { &source_func,
		       "function",
		       read_func,
		       { KEYS_OF_JOBS, KEYS_OF_QUERIES, "functions", "exclude", "regex", "min_size",
			 "count", "returns", "max_overhead", "keep_probes" } },
	[JOB_SYSCALLS] = { &source_syscalls,
			   "syscall",
			   read_syscalls,
			   { KEYS_OF_JOBS, KEYS_OF_QUERIES, "calls" } },
	[JOB_CRASH] = { &source_crash,
			"signal",
			read_crash,
			{ KEYS_OF_JOBS, "where", "export_strings" } },
	[JOB_PROFILE] = { &source_profile,
			  NULL,
			  read_profile,
			  { "select", "frequency", "by", "where" } },
};

static struct job_config *read_job(struct document *document, const cJSON *item, const char *name,
				   enum job_kind kind)
{
	struct job_config *job = xcalloc(1, sizeof(*job));
	struct reading reading = { document, item, job, *kinds[kind].source };
	CLEANUP(plan_free) struct plan plan = { 0 };

	*job = (struct job_config){ .json = cJSON_Duplicate(item, true),
				    .name = xstrdup(name),
				    .kind = kind,
				    .row_label = kinds[kind].row_label,
				    .request = { .source = kinds[kind].source,
						 .query = &job->query } };
	document_object(document, item, kinds[kind].keys);
	job->max_series = document_number(document, member(&reading, "max_series"), 1,
					  SERIES_MAX_COUNT, SERIES_DEFAULT_COUNT);
	job->exports_strings = document_flag(document, member(&reading, "export_strings"), false);
	read_selector(&reading);
	if (job->request.source->mapped)
		job->keep_probes_ns =
			document_duration(document, member(&reading, "keep_probes"), NS_PER_S,
					  KEEP_PROBES_MAX_NS, KEEP_PROBES_DEFAULT_NS);
	kinds[kind].read(&reading);
	read_query(&reading);
	query_add_key(&job->query, "container", expr_input(INPUT_CONTAINER));
	if (item && plan_compile(&job->query, &plan))
		document_fail(document, item,
			      "its expressions are too large; use fewer, or shorter strings");
	return job;
}

static const char *read_name(struct document *document, const cJSON *item)
{
	const char *name = document_string(document, item, NULL);
	AUTO_FREE char *plain = name ? label_name_from(name) : NULL;

	if (name && (!streq(plain, name) || strlen(name) > NAME_MAX_LENGTH))
		document_fail(document, item,
			      "this cannot be part of a metric's name; try \"%.*s\"",
			      NAME_MAX_LENGTH, plain);
	else if (name && (streq(name, PROFILE_JOB_NAME) || streq(name, "agent") ||
			  after_prefix(name, "agent_")))
		document_fail(document, item, "the agent uses this name itself; choose another");
	return name;
}

struct job_config *job_config_read(struct document *document, const cJSON *item)
{
	const cJSON *name = document_member(item, "name"), *type = document_member(item, "type");
	int kind = document_choice(document, type, kind_names, -1);

	if (!cJSON_IsObject(item) || !name || !type)
		document_fail(document, item,
			      "a job is an object with a \"name\", and a \"type\" of usdt, func, "
			      "syscalls or crash");
	return kind < 0 ? NULL : read_job(document, item, read_name(document, name) ?: "", kind);
}

struct job_config *job_config_read_profile(struct document *document, const cJSON *item)
{
	return read_job(document, item, PROFILE_JOB_NAME, JOB_PROFILE);
}

void job_config_free(struct job_config *job)
{
	if (!job)
		return;
	cJSON_Delete(job->json);
	free(job->name);
	selector_free(&job->selector);
	query_free(&job->query);
	function_filter_free(&job->func.filter);
	string_vec_free(&job->calls);
	vec_free(&job->bounds);
	free(job);
}

bool job_config_is_same(const struct job_config *a, const struct job_config *b)
{
	AUTO_FREE char *first = a->json ? cJSON_PrintUnformatted(a->json) : NULL;
	AUTO_FREE char *second = b->json ? cJSON_PrintUnformatted(b->json) : NULL;

	return streq(a->name, b->name) && streq(first ?: "{}", second ?: "{}");
}
