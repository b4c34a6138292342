/* The lines of `top`: the hottest functions of a report, or the callers of some. */
#pragma once

#include "report/report.h"

enum grouping {
	GROUP_NONE,
	GROUP_PROCESS,
	GROUP_THREAD,
	GROUPING_COUNT,
};

/* A function in a process or thread, in terms that hold from one report to the next. */
struct subject {
	uint64_t id; /* the pid or tid; 0 without grouping */
	char *name, *module;
};

typedef VEC(struct subject) subject_vec;

struct ranking_options {
	enum grouping grouping;
	bool sorts_by_total;
	const char *filter; /* part of a function's, module's or thread's name; "" for all */
	subject_vec chain; /* a function and then some of its callers, whose callers are wanted */
};

struct ranked {
	struct subject subject;
	const char *comm; /* the report owns it */
	enum frame_kind kind;
	bool is_function; /* and no mark for the lack of one */
	/* For a caller: of the chain's first function, when it is called this way. */
	double self, total;
};

typedef VEC(struct ranked) ranking;

/* The report has one frame for each function. Heaviest first. */
ranking ranking_of(const struct report *report, const struct ranking_options *options);
void ranking_free(ranking *lines);

struct subject subject_copy(const struct subject *subject);
void subject_free(struct subject *subject);
bool subject_equals(const struct subject *a, const struct subject *b);
