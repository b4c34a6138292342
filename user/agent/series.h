/*
 * A job's metrics since it began. A series is the count and the histogram for one set of labels,
 * and their number is capped. A zeroed table is empty.
 */
#pragma once

#include "agent/containers.h"
#include "agent/job_config.h"
#include "base/hash.h"

struct error_count {
	char *name;
	uint64_t count, born_ns;
};

struct series {
	label_vec labels;
	uint64_t start_unix_ns, born_ns, used_ns;
	uint64_t count;
	bool counts_tasks; /* in a dump, it is of tasks and not of threads */
	struct summary value;
	VEC(int64_t) samples; /* by sample type, if the job exports those */
	VEC(struct error_count) errors;
	UT_hash_handle hh;
	char key[]; /* the labels that come from the row */
};

struct series_table {
	struct series *all;
	/* a label name for each key of the reports; NULL for a key that is left out */
	string_vec key_labels;
	struct report *model; /* empty, for its sample types */
	uint64_t overflowed; /* events that went into the series labelled overflow="true" */
};

void series_table_free(struct series_table *table);

/* Adds an interval's rows, and drops series that have long been idle. */
void series_table_add(struct series_table *table, const struct job_config *job,
		      const struct report *report, struct containers *containers);

/* The short id of a row's container, or "". */
const char *row_container(const struct report *report, uint32_t row);
