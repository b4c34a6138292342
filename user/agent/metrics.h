/* The agent's metrics, told once to a writer of either format. The store must be locked. */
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
	uint64_t count; /* of its own */
};

struct metric_point {
	const label_vec *labels;
	uint64_t start_unix_ns;
	double value; /* a histogram's sum */
	VEC(struct metric_bucket) buckets;
};

/* The points of one metric come together, and is_first marks where they begin. */
typedef void (*metric_writer)(void *context, const struct metric *metric, bool is_first,
			      const struct metric_point *point);

void metrics_visit(struct store *store, metric_writer write, void *context);

void metrics_write_prometheus(struct store *store, FILE *out);
/* Appends an ExportMetricsServiceRequest. */
void metrics_put_otlp(struct store *store, const label_vec *resource, byte_vec *out);
