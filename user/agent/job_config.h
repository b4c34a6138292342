/* One job of the agent, as its config describes it. */
#pragma once

#include "agent/document.h"
#include "source/type.h"

#define PROFILE_JOB_NAME "profile"

/* How a histogram's values are exported. */
struct value_unit {
	const char *suffix, *otlp_name;
	double per_exported; /* 1e9 for nanoseconds, which leave as seconds */
};

struct job_config {
	cJSON *json; /* a copy, so that a reload can recognise an unchanged job */
	char *name;
	bool is_default; /* it is the one at "profile", which runs unless it is turned off */
	const struct source_type *type;
	struct source_setup *setup;
	struct selector selector;
	size_t user_key_count; /* the query's first keys are those of "by" */

	bool needs_lines, exports_strings;
	bool exports_sample_types; /* as its metrics, in place of events and a histogram */
	size_t max_series;
	const struct value_unit *unit;
	VEC(int) bounds; /* the last of our buckets in each exported one, ascending */
};

/* One of "jobs", and the object at "profile", which may be NULL. Mistakes fail the document. */
struct job_config *job_config_read(struct document *document, const cJSON *item);
struct job_config *job_config_read_profile(struct document *document, const cJSON *item);
void job_config_free(struct job_config *job);

static inline bool job_config_has_metrics(const struct job_config *job)
{
	return job->exports_sample_types || source_type_has_metrics(job->type);
}

bool job_config_is_same(const struct job_config *a, const struct job_config *b);
