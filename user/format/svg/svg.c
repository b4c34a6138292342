#include "format/svg/svg.h"

#include <wchar.h>

#include "encode/markup.h"
#include "report/compare.h"
#include "report/view.h"

/* Of an 11-pixel monospaced font. */
#define CHARACTER_WIDTH 6.7
#define LEAST_COLUMNS 4

/* Names differ most in how they start, so the end is cut off. */
static char *shortened(const char *text, size_t columns)
{
	AUTO_FREE char *safe = text_printable(text);
	size_t length = 0, used = 0;

	if (text_columns(safe) <= columns)
		return take(safe);
	for (;;) {
		uint32_t code_point;
		size_t size = utf8_decode(safe + length, &code_point);

		used += abs(wcwidth((wchar_t)code_point));
		if (used >= columns)
			return xasprintf("%.*s\u2026", (int)length, safe);
		length += size;
	}
}

void svg_text(FILE *out, const char *class, double x, double y, double width, const char *text)
{
	if (width < LEAST_COLUMNS * CHARACTER_WIDTH)
		return;
	AUTO_FREE char *fitted = shortened(text, (size_t)(width / CHARACTER_WIDTH));

	fprintf(out, "<text x=\"%.1f\" y=\"%.0f\"", x, y);
	if (class)
		fprintf(out, " class=\"%s\"", class);
	putc('>', out);
	markup_text(out, fitted);
	fputs("</text>", out);
}

void svg_begin(FILE *out, const struct report *report, const char *remark, int body_height)
{
	CLEANUP(health_free) struct health health = report_health(report);
	int height = SVG_BODY_TOP + body_height + SVG_MARGIN;
	AUTO_FREE char *title = report_title(report);
	AUTO_FREE char *cut = xasprintf(", %s stacks cut short",
					format_count(health.stacks - health.stacks_complete).text);
	AUTO_FREE char *line = xasprintf("%s %s%s, %s lost%s. %s", format_count(health.events).text,
					 report_health_noun(report), plural(health.events),
					 format_count(report->lost).text,
					 health.stacks > health.stacks_complete ? cut : "", remark);

	fprintf(out,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
		"viewBox=\"0 0 %d %d\">\n"
		"<style>text{font:11px monospace;fill:#1d2127;pointer-events:none}"
		".title{font:600 15px "
		"sans-serif}.faint{fill:#5d6673}.name{font-weight:600}</style>\n"
		"<rect width=\"100%%\" height=\"100%%\" rx=\"6\" fill=\"#fbfaf8\"/>\n",
		SVG_WIDTH, height, SVG_WIDTH, height);
	svg_text(out, "title", SVG_MARGIN, 26, SVG_BODY_WIDTH * 0.75, title);
	svg_text(out, "faint", SVG_MARGIN, 44, SVG_BODY_WIDTH, line);
	putc('\n', out);
}

static int svg_write(const struct report *report, const struct output_style *style, FILE *out)
{
	if (report->value_index >= 0 && !report_divides_by_stack(report) &&
	    !report_has_stacks(report))
		svg_histograms(out, report, style);
	else
		svg_flame_graph(out, report, NULL, style);
	fputs("</svg>\n", out);
	return 0;
}

static int svg_write_comparison(const struct comparison *comparison,
				const struct output_style *style, FILE *out)
{
	svg_flame_graph(out, comparison->joint, comparison, style);
	fputs("</svg>\n", out);
	return 0;
}

static enum recognition svg_recognise(struct cursor head)
{
	const char *text = (const char *)head.at;

	return after_prefix(text, "<svg ") ||
			       (after_prefix(text, "<?xml ") && strstr(text, "<svg ")) ?
		       RECOGNISED_SURELY :
		       RECOGNISED_NOT;
}

const struct output_format output_svg = {
	.name = "svg",
	.extension = ".svg",
	.write = svg_write,
	.write_comparison = svg_write_comparison,
	.recognise = svg_recognise,
};
