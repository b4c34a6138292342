#include "agent/job_config.h"

#include "agent/job_options.h"
#include "agent/labels.h"
#include "base/log.h"
#include "base/parse.h"

#define SERIES_DEFAULT_COUNT 500
#define SERIES_MAX_COUNT 100000
#define BOUNDS_MAX_COUNT 128
#define NAME_MAX_LENGTH 64

static const char *const unit_names[] = { "ns", "us", "ms", "bytes", NULL };
static const struct value_unit units[] = { { "seconds", "s", 1e9 },
					   { "seconds", "s", 1e6 },
					   { "seconds", "s", 1e3 },
					   { "bytes", "By", 1 },
					   { "value", "", 1 } };

static const struct value_unit *const unit_ns = &units[0], *const unit_none = &units[4];

/* One job's object in the config, and the job that is being made from it. */
struct reading {
	struct document *document;
	const cJSON *item;
	struct job_config *job;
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
		document_each(list, item) {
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
	struct expr_parser parser = source_setup_parser(
		reading->job->setup, document_string(reading->document, item, NULL));

	if (!parser.source || parse(&reading->job->setup->query, &parser))
		return parser.source;
	document_fail(reading->document, item, "%s", parser.error);
	log_caret(parser.source, parser.error_at);
	return false;
}

static void name_key(struct reading *reading, const cJSON *item, size_t known)
{
	AUTO_FREE char *name = label_name_from(item->string);
	query_key_vec *keys = &reading->job->setup->query.keys;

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

/* Paths and addresses can tell as much about a target's users as its memory can. */
static bool is_targets_string(const struct expr *key)
{
	return key->is_string && (key->code == STEP_READ_STRING || (key->inputs & INPUTS_TOUCHED));
}

static void read_keys(struct reading *reading)
{
	const cJSON *by = member(reading, "by");
	const query_key_vec *keys = &reading->job->setup->query.keys;
	bool has_names = cJSON_IsObject(by) && document_object(reading->document, by, NULL);

	for (const cJSON *item = has_names || cJSON_IsArray(by) ? by->child : by; item;
	     item = item == by ? NULL : item->next) {
		size_t known = keys->count;

		if (read_expression(reading, item, query_parse_keys) && has_names)
			name_key(reading, item, known);
		for (size_t i = known; i < keys->count && !reading->job->exports_strings; i++)
			if (is_targets_string(keys->items[i].expr))
				document_fail(reading->document, item,
					      "this would export strings from the target; "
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
	document_each(list, item) {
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
	struct job_config *job = reading->job;
	struct query *query = &job->setup->query;
	const cJSON *where = member(reading, "where");

	if (job->type->value == VALUE_CHOSEN)
		read_expression(reading, member(reading, "hist"), query_parse_value);
	read_keys(reading);
	job->user_key_count = query->keys.count;
	document_each(where, item)
		read_expression(reading, item, query_parse_filter);
	query->has_stack = document_flag(reading->document, member(reading, "stack"), false);
	source_setup_complete(job->setup);
	query_add_key(query, "container", expr_input(INPUT_CONTAINER));
}

static void read_histogram(struct reading *reading)
{
	const struct expr *value = reading->job->setup->query.value;
	const cJSON *about_value = member(reading, "unit") ?: member(reading, "buckets");

	if (!value) {
		if (about_value && !member(reading, "hist"))
			document_fail(reading->document, about_value,
				      "this job has no histogram; give it a value with \"hist\"");
		return;
	}
	bool is_time = value->code == STEP_INPUT && value->detail == INPUT_DURATION;

	reading->job->unit = &units[document_choice(reading->document, member(reading, "unit"),
						    unit_names, is_time ? 0 : unit_none - units)];
	read_bounds(reading);
}

static bool has_histogram(const struct source_type *type)
{
	return type->row_label && type->value != VALUE_NONE;
}

/* Fails the document for each key that a job of this type does not have. */
static void check_keys(const struct reading *reading)
{
	const struct job_config *job = reading->job;
	const struct {
		const char *key;
		bool applies;
	} shared[] = {
		{ "name", !job->is_default },
		{ "type", !job->is_default },
		{ "select", true },
		{ "by", true },
		{ "where", true },
		{ "stack", true },
		{ "lines", true },
		{ "export_strings", true },
		{ "max_series", job_config_has_metrics(job) },
		{ "hist", job->type->value == VALUE_CHOSEN },
		{ "unit", job->type->value == VALUE_CHOSEN },
		{ "buckets", has_histogram(job->type) },
	};
	CLEANUP(string_vec_free) string_vec keys = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(shared); i++)
		if (shared[i].applies)
			vec_push(&keys, xstrdup(shared[i].key));
	each_source_option(job->type->options, option)
		vec_push(&keys, job_option_key(option));
	vec_push(&keys, NULL);
	document_object(reading->document, reading->item, (const char *const *)keys.items);
}

static bool has_levels(const struct declaration *declaration)
{
	bool has_level = declaration->count.is_level || declaration->value.is_level;

	for (size_t i = 0; i < DECLARATION_MAX_MORE; i++)
		has_level |= declaration->more[i].is_level;
	return has_level;
}

static struct job_config *read_job(struct document *document, const cJSON *item, const char *name,
				   const struct source_type *type)
{
	struct job_config *job = xcalloc(1, sizeof(*job));
	struct reading reading = { document, item, job };
	CLEANUP(plan_free) struct plan plan = { 0 };

	*job = (struct job_config){ .json = cJSON_Duplicate(item, true),
				    .name = xstrdup(name ?: PROFILE_JOB_NAME),
				    .is_default = !name,
				    .type = type,
				    .exports_sample_types = has_levels(&type->source->declaration),
				    .setup = source_setup_new(type, true) };
	check_keys(&reading);
	job->max_series = document_number(document, member(&reading, "max_series"), 1,
					  SERIES_MAX_COUNT, SERIES_DEFAULT_COUNT);
	job->exports_strings = document_flag(document, member(&reading, "export_strings"), false);
	read_selector(&reading);
	job_options_read(document, item, job->setup);
	if (source_setup_prepare(job->setup))
		document_fail(document, item, "the line above is about this job");
	job->needs_lines = document_flag(document, member(&reading, "lines"), type->logs_rows);
	read_query(&reading);
	if (has_histogram(type))
		read_histogram(&reading);
	if (item && plan_compile(&job->setup->query, &plan))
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

static const char *type_name(size_t index)
{
	return source_types[index] ? source_types[index]->name : NULL;
}

struct job_config *job_config_read(struct document *document, const cJSON *item)
{
	const cJSON *name = document_member(item, "name"), *type = document_member(item, "type");
	int index = job_choice_read(document, type, type_name, -1);

	if (!cJSON_IsObject(item) || !name || !type)
		document_fail(document, item,
			      "a job is an object with a \"name\", and a \"type\" of usdt, func or "
			      "another command that traces");
	if (index < 0)
		return NULL;
	return read_job(document, item, read_name(document, name) ?: "", source_types[index]);
}

struct job_config *job_config_read_profile(struct document *document, const cJSON *item)
{
	return read_job(document, item, NULL, source_types[0]);
}

void job_config_free(struct job_config *job)
{
	if (!job)
		return;
	cJSON_Delete(job->json);
	free(job->name);
	selector_free(&job->selector);
	source_setup_free(job->setup);
	vec_free(&job->bounds);
	free(job);
}

bool job_config_is_same(const struct job_config *a, const struct job_config *b)
{
	AUTO_FREE char *first = a->json ? cJSON_PrintUnformatted(a->json) : NULL;
	AUTO_FREE char *second = b->json ? cJSON_PrintUnformatted(b->json) : NULL;

	return streq(a->name, b->name) && streq(first ?: "{}", second ?: "{}");
}
