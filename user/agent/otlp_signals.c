#include "agent/otlp_signals.h"

#include "agent/metrics.h"
#include "encode/protobuf.h"
#include "format/otlp/otlp.h"
#include "report/view.h"

/* Field numbers, from metrics.proto, logs.proto and common.proto. The first five serve both
 * signals. */
enum {
	REQUEST_RESOURCE_GROUP = 1,
	GROUP_RESOURCE = 1,
	GROUP_SCOPE_GROUP = 2,
	GROUP_SCOPE = 1,
	GROUP_ITEM = 2,
	METRIC_NAME = 1,
	METRIC_DESCRIPTION = 2,
	METRIC_UNIT = 3,
	METRIC_DATA_GAUGE = 5,
	METRIC_DATA_SUM = 7,
	METRIC_DATA_HISTOGRAM = 9,
	DATA_POINT = 1,
	DATA_TEMPORALITY = 2,
	DATA_IS_MONOTONIC = 3,
	POINT_START_TIME = 2,
	POINT_TIME = 3,
	NUMBER_DOUBLE = 4,
	NUMBER_ATTRIBUTE = 7,
	HISTOGRAM_COUNT = 4,
	HISTOGRAM_SUM = 5,
	HISTOGRAM_BUCKET_COUNTS = 6,
	HISTOGRAM_BOUNDS = 7,
	HISTOGRAM_ATTRIBUTE = 9,
	LOG_TIME = 1,
	LOG_SEVERITY = 2,
	LOG_SEVERITY_TEXT = 3,
	LOG_BODY = 5,
	LOG_ATTRIBUTE = 6,
	LOG_OBSERVED_TIME = 11,
	LOG_EVENT_NAME = 12,
	PAIR_KEY = 1,
	PAIR_VALUE = 2,
	VALUE_STRING = 1,
};

#define TEMPORALITY_CUMULATIVE 2
#define SEVERITY_FATAL 21

/* The messages that are open. */
struct envelope {
	byte_vec *out;
	size_t resource_group, scope_group;
	size_t metric, data; /* 0 before the first metric */
	uint64_t now_unix_ns;
};

static void attributes_free(otlp_attributes *attributes)
{
	vec_free(attributes);
}

static otlp_attributes attributes_of(const label_vec *labels)
{
	otlp_attributes attributes = { 0 };

	vec_each(labels, label)
		vec_push(&attributes, { label->name, label->value });
	return attributes;
}

static struct envelope open_envelope(byte_vec *out, const label_vec *resource)
{
	CLEANUP(attributes_free) otlp_attributes attributes = attributes_of(resource);
	struct envelope envelope = { .out = out, .now_unix_ns = clock_ns(CLOCK_REALTIME) };

	envelope.resource_group = proto_begin(out, REQUEST_RESOURCE_GROUP);
	otlp_put_resource(out, GROUP_RESOURCE, &attributes);
	envelope.scope_group = proto_begin(out, GROUP_SCOPE_GROUP);
	otlp_put_scope(out, GROUP_SCOPE);
	return envelope;
}

static void end_metric(struct envelope *envelope)
{
	if (!envelope->metric)
		return;
	proto_end(envelope->out, envelope->data);
	proto_end(envelope->out, envelope->metric);
}

static void close_envelope(struct envelope *envelope)
{
	end_metric(envelope);
	proto_end(envelope->out, envelope->scope_group);
	proto_end(envelope->out, envelope->resource_group);
}

void signals_put_profiles(byte_vec *out, const struct report *report, const label_vec *resource)
{
	CLEANUP(attributes_free) otlp_attributes attributes = attributes_of(resource);

	otlp_put_profiles(out, report, &(struct output_style){ 0 }, &attributes);
}

static void begin_metric(struct envelope *envelope, const struct metric *metric)
{
	static const int fields[] = { METRIC_DATA_SUM, METRIC_DATA_GAUGE, METRIC_DATA_HISTOGRAM };
	byte_vec *out = envelope->out;

	end_metric(envelope);
	envelope->metric = proto_begin(out, GROUP_ITEM);
	proto_text(out, METRIC_NAME, metric->name);
	proto_text(out, METRIC_DESCRIPTION, metric->help);
	proto_text(out, METRIC_UNIT, metric->unit);
	envelope->data = proto_begin(out, fields[metric->kind]);
	if (metric->kind != METRIC_GAUGE)
		proto_number(out, DATA_TEMPORALITY, TEMPORALITY_CUMULATIVE);
	proto_nonzero(out, DATA_IS_MONOTONIC, metric->kind == METRIC_COUNTER);
}

static void put_buckets(byte_vec *out, const struct metric_point *point)
{
	size_t start = proto_begin(out, HISTOGRAM_BUCKET_COUNTS);
	uint64_t count = 0;

	vec_each(&point->buckets, bucket) {
		bytes_put(out, &bucket->count, sizeof(bucket->count));
		count += bucket->count;
	}
	proto_end(out, start);
	start = proto_begin(out, HISTOGRAM_BOUNDS);
	for (size_t i = 0; i + 1 < point->buckets.count; i++)
		bytes_put(out, &point->buckets.items[i].bound, sizeof(double));
	proto_end(out, start);
	proto_fixed64(out, HISTOGRAM_COUNT, count);
}

static void put_point(void *context, const struct metric *metric, bool is_first,
		      const struct metric_point *point)
{
	bool is_histogram = metric->kind == METRIC_HISTOGRAM;
	struct envelope *envelope = context;
	byte_vec *out = envelope->out;

	if (is_first)
		begin_metric(envelope, metric);
	size_t start = proto_begin(out, DATA_POINT);

	vec_each(point->labels, label)
		otlp_put_attribute(out, is_histogram ? HISTOGRAM_ATTRIBUTE : NUMBER_ATTRIBUTE,
				   label_otlp_name(label->name), label->value);
	proto_fixed64(out, POINT_START_TIME, point->start_unix_ns);
	proto_fixed64(out, POINT_TIME, envelope->now_unix_ns);
	proto_double(out, is_histogram ? HISTOGRAM_SUM : NUMBER_DOUBLE, point->value);
	if (is_histogram)
		put_buckets(out, point);
	proto_end(out, start);
}

void metrics_put_otlp(struct store *store, const label_vec *resource, byte_vec *out)
{
	struct envelope envelope = open_envelope(out, resource);

	metrics_visit(store, put_point, &envelope);
	close_envelope(&envelope);
}

static void put_key(byte_vec *out, const char *name, const struct report *report, struct key key)
{
	size_t start = proto_begin(out, LOG_ATTRIBUTE);

	proto_text(out, PAIR_KEY, name);
	otlp_put_value(out, PAIR_VALUE, report, key);
	proto_end(out, start);
}

/* A frame a line, which proto_text() would not leave be. */
static void put_stack(byte_vec *out, const struct report *report, struct stack stack)
{
	size_t pair = proto_begin(out, LOG_ATTRIBUTE);

	proto_text(out, PAIR_KEY, "exception.stacktrace");
	size_t value = proto_begin(out, PAIR_VALUE), text = proto_begin(out, VALUE_STRING);

	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = report_frame(report, stack.frames[i]);
		AUTO_FREE char *label = frame_label(report, frame);
		AUTO_FREE char *line =
			frame->file ?
				xasprintf("%s (%s:%u)", label, report_string(report, frame->file),
					  frame->line) :
				xasprintf("%s (%s)", label, report_string(report, frame->module));
		AUTO_FREE char *safe = text_printable(line);

		if (frame->flags & FRAME_PLUMBING)
			continue;
		bytes_put(out, safe, strlen(safe));
		bytes_put(out, "\n", 1);
	}
	proto_end(out, text);
	proto_end(out, value);
	proto_end(out, pair);
}

static void put_body(byte_vec *out, const struct report *report, const struct row_id *id)
{
	int pid = report_key_index(report, "pid"), comm = report_key_index(report, "comm");
	struct short_text buffers[2];
	AUTO_FREE char *text = xasprintf(
		"pid %s (%s) died of %s", key_text(report, id->keys[pid], &buffers[0]),
		key_text(report, id->keys[comm], &buffers[1]), report_string(report, id->name));
	size_t start = proto_begin(out, LOG_BODY);

	proto_text(out, VALUE_STRING, text);
	proto_end(out, start);
}

static void put_crash(const struct envelope *envelope, const struct report *report, uint32_t row)
{
	const struct row_id *id = report_row_id(report, row);
	byte_vec *out = envelope->out;
	size_t start = proto_begin(out, GROUP_ITEM);

	proto_fixed64(out, LOG_TIME, report->start_unix_ns + report->duration_ns);
	proto_fixed64(out, LOG_OBSERVED_TIME, envelope->now_unix_ns);
	proto_number(out, LOG_SEVERITY, SEVERITY_FATAL);
	proto_text(out, LOG_SEVERITY_TEXT, "FATAL");
	proto_text(out, LOG_EVENT_NAME, "tracer.crash");
	put_body(out, report, id);
	otlp_put_attribute(out, LOG_ATTRIBUTE, "exception.type", report_string(report, id->name));
	put_stack(out, report, report_stack(report, id->stack));
	if (id->cut_reason)
		otlp_put_attribute(out, LOG_ATTRIBUTE, "tracer.incomplete",
				   report_string(report, id->cut_reason));
	for (size_t i = 0; i < report->key_names.count; i++)
		if (id->keys[i].type != KEY_NULL)
			put_key(out,
				otlp_key_name(report_string(report, report->key_names.items[i])),
				report, id->keys[i]);
	vec_each(&report->rows.items[row].facts, fact) {
		AUTO_FREE char *name = xasprintf("tracer.%s.%s", report_string(report, fact->group),
						 report_string(report, fact->name));

		put_key(out, name, report, fact->value);
	}
	proto_end(out, start);
}

void signals_put_crashes(byte_vec *out, const struct report *report, const label_vec *resource)
{
	struct envelope envelope = open_envelope(out, resource);

	for (uint32_t row = 0; row < report->rows.count; row++)
		put_crash(&envelope, report, row);
	close_envelope(&envelope);
}
