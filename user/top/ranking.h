/* The lines of `top`: the hottest functions of a report, or the callers of some. */
#pragma once

#include "report/report.h"

enum grouping {
	GROUP_NONE,
	GROUP_PROCESS,
	GROUP_THREAD,
	GROUPING_COUNT,
};

/* Identifies a function in a process or thread by its names, which hold from report to report. */
struct function_key {
	uint64_t id; /* the pid or tid; 0 without grouping */
	char *name, *module;
};

typedef VEC(struct function_key) function_keys;

struct ranking_options {
	enum grouping grouping;
	bool sorts_by_total;
	const char *filter; /* part of a function's, module's or thread's name; "" for all */
	function_keys chain; /* a function and then some of its callers, whose callers are wanted */
};

struct ranked {
	struct function_key function;
	const char *comm; /* the report owns it */
	enum frame_kind kind;
	bool is_function; /* false for [no stack] and [no caller] */
	/* For a caller: of the chain's first function, when it is called this way. */
	double self, total;
};

typedef VEC(struct ranked) ranking;

/* The report has one frame for each function. Heaviest first. */
ranking ranking_of(const struct report *report, const struct ranking_options *options);
void ranking_free(ranking *lines);

struct function_key function_key_copy(const struct function_key *function);
void function_key_free(struct function_key *function);
bool function_key_equals(const struct function_key *a, const struct function_key *b);
