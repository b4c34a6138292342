/* One job of the agent, as its config describes it. */
#pragma once

#include "agent/document.h"
#include "source/func/source.h"
#include "source/profile/source.h"

#define AGENT_DEFAULT_HZ 19
#define PROFILE_JOB_NAME "profile"

enum job_kind {
	JOB_USDT,
	JOB_FUNC,
	JOB_SYSCALLS,
	JOB_CRASH,
	JOB_PROFILE,
};

/* How a histogram's values are exported. */
struct value_unit {
	const char *suffix, *otlp_name;
	double per_exported; /* 1e9 for nanoseconds, which leave as seconds */
};

struct job_config {
	cJSON *json; /* a copy, by which a reload knows an unchanged job */
	char *name;
	enum job_kind kind;
	const char *row_label; /* what a row's name is called: "probe" */
	struct job_request request;
	struct selector selector;
	uint64_t keep_probes_ns; /* 0 without uprobes */
	struct query query;
	struct func_options func; /* its patterns serve the other kinds too */
	struct profile_options profile;
	string_vec calls;

	bool exports_strings;
	size_t max_series;
	const struct value_unit *unit;
	VEC(int) bounds; /* the last of our buckets in each exported one, ascending */
};

/* One of "jobs", and the object at "profile", which may be NULL. Mistakes fail the document. */
struct job_config *job_config_read(struct document *document, const cJSON *item);
struct job_config *job_config_read_profile(struct document *document, const cJSON *item);
void job_config_free(struct job_config *job);

bool job_config_is_same(const struct job_config *a, const struct job_config *b);
