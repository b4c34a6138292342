#include "agent/otlp_signals.h"

#include "agent/metrics.h"
#include "format/otlp/otlp.h"
#include "report/view.h"

#define SEVERITY_FATAL 21

struct metrics_writer {
	struct protobuf_pool pool;
	Otlp__ScopeMetrics of_scope;
	uint64_t now_unix_ns;
	struct deltas *deltas; /* NULL for cumulative metrics */
};

static Otlp__Attribute *text_attribute(struct protobuf_pool *pool, const char *key,
				       const char *text)
{
	return otlp_attribute(pool, key, otlp_text(pool, text));
}

static Otlp__Resource *make_resource(struct protobuf_pool *pool, const label_vec *labels)
{
	Otlp__Resource *resource = protobuf_new(pool, &otlp__resource__descriptor);

	vec_each(labels, label)
		protobuf_push(pool, resource, attributes,
			      text_attribute(pool, label->name, label->value));
	if (!labels_get(labels, "service.name"))
		protobuf_push(pool, resource, attributes,
			      text_attribute(pool, "service.name", "unknown_service"));
	return resource;
}

void signals_put_profiles(byte_vec *out, const struct report *report, const label_vec *resource)
{
	CLEANUP(protobuf_pool_free) struct protobuf_pool pool = { 0 };

	otlp_put_profiles(out, report, &(struct output_style){ 0 }, make_resource(&pool, resource));
}

static Otlp__Metric *make_metric(struct metrics_writer *writer, const struct metric *from)
{
	struct protobuf_pool *pool = &writer->pool;
	Otlp__Temporality temporality =
		writer->deltas ? OTLP__TEMPORALITY__DELTA : OTLP__TEMPORALITY__CUMULATIVE;
	Otlp__Metric *metric = protobuf_new(pool, &otlp__metric__descriptor);

	metric->name = protobuf_text(pool, from->name);
	metric->description = protobuf_text(pool, from->help);
	metric->unit = protobuf_text(pool, from->unit);
	if (from->kind == METRIC_HISTOGRAM) {
		metric->histogram = protobuf_new(pool, &otlp__histogram__descriptor);
		metric->histogram->temporality = temporality;
	} else if (from->kind == METRIC_COUNTER) {
		metric->sum = protobuf_new(pool, &otlp__numbers__descriptor);
		metric->sum->temporality = temporality;
		metric->sum->is_monotonic = true;
	} else {
		metric->gauge = protobuf_new(pool, &otlp__numbers__descriptor);
	}
	return metric;
}

static void add_histogram_point(struct metrics_writer *writer, Otlp__Histogram *histogram,
				const struct metric_point *from)
{
	struct protobuf_pool *pool = &writer->pool;
	Otlp__HistogramPoint *point = protobuf_new(pool, &otlp__histogram_point__descriptor);

	vec_each(from->labels, label)
		protobuf_push(pool, point, attributes,
			      text_attribute(pool, label_otlp_name(label->name), label->value));
	point->start_unix_ns = from->start_unix_ns;
	point->time_unix_ns = writer->now_unix_ns;
	point->total_case = OTLP__HISTOGRAM_POINT__TOTAL_SUM;
	point->sum = from->value;
	vec_each(&from->buckets, bucket) {
		point->count += bucket->count;
		protobuf_push(pool, point, bucket_counts, bucket->count);
		if (bucket != vec_last(&from->buckets))
			protobuf_push(pool, point, bounds, bucket->bound);
	}
	protobuf_push(pool, histogram, points, point);
}

static void add_number_point(struct metrics_writer *writer, Otlp__Numbers *numbers,
			     const struct metric_point *from)
{
	struct protobuf_pool *pool = &writer->pool;
	Otlp__NumberPoint *point = protobuf_new(pool, &otlp__number_point__descriptor);

	vec_each(from->labels, label)
		protobuf_push(pool, point, attributes,
			      text_attribute(pool, label_otlp_name(label->name), label->value));
	point->start_unix_ns = from->start_unix_ns;
	point->time_unix_ns = writer->now_unix_ns;
	point->value_case = OTLP__NUMBER_POINT__VALUE_REAL;
	point->real = from->value;
	protobuf_push(pool, numbers, points, point);
}

static void add_point(void *context, const struct metric *from, bool is_first,
		      struct metric_point *point)
{
	struct metrics_writer *writer = context;

	if (writer->deltas && from->kind != METRIC_GAUGE)
		deltas_subtract(writer->deltas, from, point);
	if (is_first)
		protobuf_push(&writer->pool, &writer->of_scope, metrics, make_metric(writer, from));
	Otlp__Metric *metric = writer->of_scope.metrics[writer->of_scope.n_metrics - 1];

	if (metric->histogram)
		add_histogram_point(writer, metric->histogram, point);
	else
		add_number_point(writer, metric->sum ?: metric->gauge, point);
}

void metrics_put_otlp(struct store *store, const label_vec *resource, struct deltas *deltas,
		      byte_vec *out)
{
	struct metrics_writer writer = { .of_scope = OTLP__SCOPE_METRICS__INIT,
					 .now_unix_ns = clock_ns(CLOCK_REALTIME),
					 .deltas = deltas };
	Otlp__MetricsRequest request = OTLP__METRICS_REQUEST__INIT;
	Otlp__ResourceMetrics of_resource = OTLP__RESOURCE_METRICS__INIT;

	if (deltas)
		deltas_begin(deltas, writer.now_unix_ns);
	metrics_visit(store, add_point, &writer);
	writer.of_scope.scope = otlp_scope(&writer.pool);
	of_resource.resource = make_resource(&writer.pool, resource);
	protobuf_push(&writer.pool, &of_resource, scopes, &writer.of_scope);
	protobuf_push(&writer.pool, &request, resources, &of_resource);
	protobuf_append(out, &request.base);
	protobuf_pool_free(&writer.pool);
}

/* One frame a line. The frames are escaped singly, so that the line breaks are not. */
static Otlp__Value *describe_stack(struct protobuf_pool *pool, const struct report *report,
				   struct stack stack)
{
	CLEANUP(byte_vec_free) byte_vec text = { 0 };
	Otlp__Value *value = otlp_text(pool, "");

	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = report_frame(report, stack.frames[i]);

		if (frame->flags & FRAME_PLUMBING)
			continue;
		AUTO_FREE char *label = frame_label(report, frame);
		AUTO_FREE char *line =
			frame->file ?
				xasprintf("%s (%s:%u)", label, report_string(report, frame->file),
					  frame->line) :
				xasprintf("%s (%s)", label, report_string(report, frame->module));
		AUTO_FREE char *safe = text_printable(line);

		bytes_put(&text, safe, strlen(safe));
		vec_push(&text, '\n');
	}
	vec_push(&text, '\0');
	value->text = protobuf_copy(pool, text.items, text.count);
	return value;
}

static Otlp__Value *describe_death(struct protobuf_pool *pool, const struct report *report,
				   const struct row_id *id)
{
	int pid = report_key_index(report, "pid"), comm = report_key_index(report, "comm");
	struct short_text buffers[2];
	AUTO_FREE char *text = xasprintf(
		"pid %s (%s) died of %s", key_text(report, id->keys[pid], &buffers[0]),
		key_text(report, id->keys[comm], &buffers[1]), report_string(report, id->name));

	return otlp_text(pool, text);
}

static void add_log_attribute(struct protobuf_pool *pool, Otlp__LogRecord *record, const char *key,
			      Otlp__Value *value)
{
	protobuf_push(pool, record, attributes, otlp_attribute(pool, key, value));
}

static Otlp__LogRecord *make_crash_record(struct protobuf_pool *pool, const struct report *report,
					  uint32_t row)
{
	const struct row_id *id = report_row_id(report, row);
	Otlp__LogRecord *record = protobuf_new(pool, &otlp__log_record__descriptor);

	record->time_unix_ns = report->start_unix_ns + report->duration_ns;
	record->observed_unix_ns = clock_ns(CLOCK_REALTIME);
	record->severity = SEVERITY_FATAL;
	record->severity_text = "FATAL";
	record->event_name = "tracer.crash";
	record->body = describe_death(pool, report, id);
	add_log_attribute(pool, record, "exception.type",
			  otlp_text(pool, report_string(report, id->name)));
	add_log_attribute(pool, record, "exception.stacktrace",
			  describe_stack(pool, report, report_stack(report, id->stack)));
	if (id->cut_reason)
		add_log_attribute(pool, record, "tracer.incomplete",
				  otlp_text(pool, report_string(report, id->cut_reason)));
	for (size_t i = 0; i < report->key_names.count; i++)
		if (id->keys[i].type != KEY_NULL)
			add_log_attribute(
				pool, record,
				otlp_key_name(report_string(report, report->key_names.items[i])),
				otlp_key(pool, report, id->keys[i]));
	vec_each(&report->rows.items[row].facts, fact) {
		AUTO_FREE char *name = xasprintf("tracer.%s.%s", report_string(report, fact->group),
						 report_string(report, fact->name));

		add_log_attribute(pool, record, name, otlp_key(pool, report, fact->value));
	}
	return record;
}

void signals_put_crashes(byte_vec *out, const struct report *report, const label_vec *resource)
{
	CLEANUP(protobuf_pool_free) struct protobuf_pool pool = { 0 };
	Otlp__LogsRequest request = OTLP__LOGS_REQUEST__INIT;
	Otlp__ResourceLogs of_resource = OTLP__RESOURCE_LOGS__INIT;
	Otlp__ScopeLogs of_scope = OTLP__SCOPE_LOGS__INIT;

	for (uint32_t row = 0; row < report->rows.count; row++)
		protobuf_push(&pool, &of_scope, records, make_crash_record(&pool, report, row));
	of_scope.scope = otlp_scope(&pool);
	of_resource.resource = make_resource(&pool, resource);
	protobuf_push(&pool, &of_resource, scopes, &of_scope);
	protobuf_push(&pool, &request, resources, &of_resource);
	protobuf_append(out, &request.base);
}
