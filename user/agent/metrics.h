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
	uint64_t born_ns; /* when it could first be scraped; 0 for a gauge */
	double value; /* a histogram's sum */
	VEC(struct metric_bucket) buckets;
};

/*
 * It is called for the points of one metric in a row, and is_first marks the first of them. It may
 * change the point's numbers.
 */
typedef void (*metric_writer)(void *context, const struct metric *metric, bool is_first,
			      struct metric_point *point);

void metrics_visit(struct store *store, metric_writer write, void *context);

/* Points that were born after known_ns are written as zero; see agent/scrapers.h. */
void metrics_write_prometheus(struct store *store, uint64_t known_ns, FILE *out);
/* Appends an ExportMetricsServiceRequest. Its metrics are cumulative if deltas is NULL. */
void metrics_put_otlp(struct store *store, const label_vec *resource, struct deltas *deltas,
		      byte_vec *out);
