/* Metrics in Prometheus's text format, version 0.0.4. */
#include <math.h>

#include "agent/metrics.h"

struct exposition {
	FILE *out;
	uint64_t known_ns;
};

/* text is printable, and so has no line breaks. */
static void write_escaped(FILE *out, const char *text, bool is_quoted)
{
	for (; *text; text++) {
		if (*text == '\\' || (*text == '"' && is_quoted))
			putc('\\', out);
		putc(*text, out);
	}
}

static struct short_text format_number(double value)
{
	struct short_text result = { "+Inf" };

	if (isinf(value))
		return result;
	snprintf(result.text, sizeof(result.text), "%.15g", value);
	if (strtod(result.text, NULL) != value)
		snprintf(result.text, sizeof(result.text), "%.17g", value);
	return result;
}

static void write_line(FILE *out, const struct metric *metric, const char *suffix,
		       const label_vec *labels, const char *bound, double value)
{
	char separator = '{';

	fprintf(out, "%s%s", metric->name, suffix);
	vec_each(labels, label) {
		fprintf(out, "%c%s=\"", separator, label->name);
		write_escaped(out, label->value, true);
		putc('"', out);
		separator = ',';
	}
	if (bound)
		fprintf(out, "%cle=\"%s\"", separator, bound);
	fprintf(out, "%s %s\n", bound || labels->count ? "}" : "", format_number(value).text);
}

static void write_point(void *context, const struct metric *metric, bool is_first,
			struct metric_point *point)
{
	static const char *const kinds[] = { "counter", "gauge", "histogram" };
	const char *suffix = metric->kind == METRIC_COUNTER ? "_total" : "";
	const struct exposition *exposition = context;
	FILE *out = exposition->out;
	uint64_t count = 0;

	if (point->born_ns > exposition->known_ns) {
		point->value = 0;
		vec_each(&point->buckets, bucket)
			bucket->count = 0;
	}
	if (is_first) {
		AUTO_FREE char *help = text_printable(metric->help);

		fprintf(out, "# HELP %s%s ", metric->name, suffix);
		write_escaped(out, help, false);
		fprintf(out, "\n# TYPE %s%s %s\n", metric->name, suffix, kinds[metric->kind]);
	}
	if (metric->kind != METRIC_HISTOGRAM) {
		write_line(out, metric, suffix, point->labels, NULL, point->value);
		return;
	}
	vec_each(&point->buckets, bucket)
		write_line(out, metric, "_bucket", point->labels, format_number(bucket->bound).text,
			   (double)(count += bucket->count));
	write_line(out, metric, "_sum", point->labels, NULL, point->value);
	write_line(out, metric, "_count", point->labels, NULL, (double)count);
}

void metrics_write_prometheus(struct store *store, uint64_t known_ns, FILE *out)
{
	metrics_visit(store, write_point, &(struct exposition){ out, known_ns });
}
