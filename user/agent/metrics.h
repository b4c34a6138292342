/* Lists the agent's metrics for the Prometheus and OTLP writers. The store must be locked. */
#pragma once

#include "agent/store.h"

enum metric_kind {
	METRIC_COUNTER,
	METRIC_GAUGE,
	METRIC_HISTOGRAM,
};

struct metric {
	const char *name; /* without a counter's _total */
	enum metric_kind kind;
	const char *unit; /* as OTLP spells it */
	const char *help;
};

struct metric_bucket {
	double bound; /* inclusive; infinite in the last */
	uint64_t count; /* not cumulative */
};

struct metric_point {
	const label_vec *labels;
	uint64_t start_unix_ns;
	double value; /* a histogram's sum */
	VEC(struct metric_bucket) buckets;
};

/* It is called for the points of one metric in a row, and is_first marks the first of them. */
typedef void (*metric_writer)(void *context, const struct metric *metric, bool is_first,
			      const struct metric_point *point);

void metrics_visit(struct store *store, metric_writer write, void *context);

void metrics_write_prometheus(struct store *store, FILE *out);
/* Appends an ExportMetricsServiceRequest. */
void metrics_put_otlp(struct store *store, const label_vec *resource, byte_vec *out);
