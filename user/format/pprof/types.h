/* What the values of a pprof file mean, and which of them the report weighs. */
#pragma once

#include "report/report.h"

struct pprof_types {
	struct report *report;
	const char *wanted; /* by --sample-type, or NULL */
	const char *usual; /* the file's default_sample_type */
	const char *period_type; /* may be NULL */
	uint64_t period;

	bool has_layout; /* our comments declare the report */
	uint32_t row_name; /* for rows without a label that names them */
};

/* First add all types, and then read all comments. */
void pprof_types_add(struct pprof_types *types, const char *name, const char *unit);
void pprof_types_read_comment(struct pprof_types *types, const char *comment);

/*
 * Between these two, the reader adds every value with row_add_sample(). Each returns NULL, or the
 * cause of failure, which the caller frees.
 */
char *pprof_types_begin(struct pprof_types *types);
char *pprof_types_finish(struct pprof_types *types);
