/* The histograms of the largest rows, one below the other. */
#include "format/svg/svg.h"
#include "format/text/text.h"

#define USUAL_ROWS 4
#define PANEL_HEIGHT 190
#define BARS_TOP 56
#define BARS_HEIGHT 105
#define MAX_BARS 120
#define LEAST_BARS 12
#define MAX_TICKS 8

/* The bars of a histogram. Each covers per_bar buckets, starting from the bucket first. */
struct axis {
	int first, per_bar, bar_count;
	double bar_width;
};

static struct axis axis_of(const struct summary *value)
{
	int first = value->buckets.items[0].index;
	int span = vec_last(&value->buckets)->index - first + 1;
	int per_bar = (span + MAX_BARS - 1) / MAX_BARS, bar_count = (span + per_bar - 1) / per_bar;

	return (struct axis){ first, per_bar, bar_count,
			      (double)SVG_BODY_WIDTH / MAX(bar_count, LEAST_BARS) };
}

static void write_bars(const struct page *page, const struct summary *value, struct axis axis,
		       int bottom)
{
	uint64_t counts[MAX_BARS] = { 0 }, largest = 1;

	vec_each(&value->buckets, bucket) {
		uint64_t *count = &counts[(bucket->index - axis.first) / axis.per_bar];

		*count += bucket->count;
		largest = MAX(largest, *count);
	}
	for (int bar = 0; bar < axis.bar_count; bar++) {
		int index = axis.first + bar * axis.per_bar;
		double x = SVG_MARGIN + bar * axis.bar_width;
		double height = MAX(BARS_HEIGHT * (double)counts[bar] / (double)largest, 1);
		struct short_text low = page_amount(page, bucket_low(index));

		if (bar % (axis.bar_count / MAX_TICKS + 1) == 0)
			svg_text(page->out, "faint", x, bottom + 14,
				 MIN(SVG_WIDTH - x, (double)SVG_BODY_WIDTH / MAX_TICKS), low.text);
		if (counts[bar])
			fprintf(page->out,
				"<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" "
				"fill=\"#ee9455\"><title>%s to %s: %s</title></rect>\n",
				x, bottom - height, axis.bar_width - 1, height, low.text,
				page_amount(page, bucket_high(index + axis.per_bar - 1)).text,
				format_count(counts[bar]).text);
	}
	fprintf(page->out, "<path d=\"M%d %d.5h%d\" stroke=\"#b9bec7\"/>\n", SVG_MARGIN, bottom,
		SVG_BODY_WIDTH);
}

static void write_marks(const struct page *page, const struct summary *value, struct axis axis,
			int top)
{
	static const unsigned int percents[] = { 50, 90, 99 };
	double free_x = 0;

	for (size_t i = 0; i < ARRAY_SIZE(percents); i++) {
		int index = bucket_of(summary_percentile(value, percents[i]));
		double x = SVG_MARGIN + (index - axis.first + 0.5) / axis.per_bar * axis.bar_width;

		if (x < free_x)
			continue;
		fprintf(page->out,
			"<path d=\"M%.1f %dv%d\" stroke=\"#5d6673\" stroke-dasharray=\"3\"/>"
			"<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">p%u</text>\n",
			x, top - 4, BARS_HEIGHT + 4, x, top - 8, percents[i]);
		free_x = x + 24;
	}
}

static void write_panel(const struct page *page, uint32_t index, int top)
{
	const struct report *report = page->report;
	const struct row *row = &report->rows.items[index];
	const struct summary *value = &row->value;
	AUTO_FREE char *label =
		row_label(report, report_row_id(report, index), report->key_names.count);

	svg_text(page->out, "name", SVG_MARGIN, top + 14, SVG_BODY_WIDTH, label);
	if (!value->count)
		return;
	AUTO_FREE char *figures =
		xasprintf("count %s, min %s, p50 %s, p90 %s, p99 %s, max %s",
			  format_count(row->count).text, page_amount(page, value->min).text,
			  page_amount(page, summary_percentile(value, 50)).text,
			  page_amount(page, summary_percentile(value, 90)).text,
			  page_amount(page, summary_percentile(value, 99)).text,
			  page_amount(page, value->max).text);

	svg_text(page->out, "faint", SVG_MARGIN, top + 30, SVG_BODY_WIDTH, figures);
	write_bars(page, value, axis_of(value), top + BARS_TOP + BARS_HEIGHT);
	write_marks(page, value, axis_of(value), top + BARS_TOP);
}

void svg_histograms(FILE *out, const struct report *report, const struct output_style *style)
{
	CLEANUP(u32_vec_free) u32_vec rows = report_sorted_rows(report);
	int shown = (int)MIN(rows.count, style->max_rows ?: USUAL_ROWS);
	AUTO_FREE char *rest = xasprintf(" %zu more rows are left out.", rows.count - shown);
	AUTO_FREE char *remark = xasprintf(
		"Histograms of %s, on a logarithmic scale.%s",
		report_string(report, report->sample_types.items[report->value_index].name),
		(size_t)shown < rows.count ? rest : "");

	svg_begin(out, report, remark, shown * PANEL_HEIGHT);
	for (int i = 0; i < shown; i++)
		write_panel(&(struct page){ report, style, out }, rows.items[i],
			    SVG_BODY_TOP + i * PANEL_HEIGHT);
}
