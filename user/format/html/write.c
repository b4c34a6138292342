/*
 * The report as one page that needs nothing else. Its code is in page/. Its data is the JSON of
 * the rows without their stacks, which the page calls groups, and the packed stacks beside that.
 */
#include "encode/markup.h"
#include "format/html/details.h"
#include "format/html/excerpts.h"
#include "format/html/stacks.h"
#include "format/json/json.h"
#include "report/compare.h"
#include "report/merge.h"
#include "report/view.h"

/* Lighter groups become the "other" row. */
#define GROUPS_MAX_COUNT 20000

/* The Makefile tells the assembler where the files are. */
#define EMBED(name, file)                                                                       \
	__asm__(".pushsection .rodata\n" #name ": .incbin \"" file "\"\n.byte 0\n.popsection"); \
	extern const char name[] __attribute__((visibility("hidden")))

EMBED(page_style, "style.css");
EMBED(page_body, "body.html");
EMBED(page_script, "page.js");

struct groups {
	struct report *report;
	u32_vec of_row; /* for each row of the whole report, its group's place in the JSON */
};

static u32_vec ranks_of(const struct report *report)
{
	CLEANUP(u32_vec_free) u32_vec sorted = report_sorted_rows(report);
	u32_vec ranks = { 0 };

	/* Hidden rows have no rank of their own, and weigh nothing wherever they go. */
	vec_extend(&ranks, report->rows.count);
	for (uint32_t rank = 0; rank < sorted.count; rank++)
		ranks.items[sorted.items[rank]] = rank;
	return ranks;
}

static bool is_among_largest(void *context, const struct report *report, uint32_t row)
{
	return ((const u32_vec *)context)->items[row] < GROUPS_MAX_COUNT;
}

static void renumber(u32_vec *numbers, const u32_vec *map)
{
	vec_each(numbers, number)
		*number = map->items[*number];
}

static struct groups make_groups(const struct report *report)
{
	CLEANUP(report_free_at) struct report *all = report_new_like(report);
	struct groups groups = { .report = report_new_like(report) };
	CLEANUP(u32_vec_free) u32_vec kept = { 0 };

	report_merge(all, report,
		     &(struct merge_options){ .drops_stacks = true,
					      .drops_slices = true,
					      .drops_estimates = true,
					      .row_map = &groups.of_row });
	CLEANUP(u32_vec_free) u32_vec ranks = ranks_of(all);

	report_merge(groups.report, all,
		     &(struct merge_options){ .keeps_row = is_among_largest,
					      .context = &ranks,
					      .folds_rest = true,
					      .row_map = &kept });
	CLEANUP(u32_vec_free) u32_vec places = ranks_of(groups.report);

	renumber(&groups.of_row, &kept);
	renumber(&groups.of_row, &places);
	return groups;
}

/* Escapes each '<', which in JSON is always inside a string, so the script element cannot end. */
static ssize_t write_without_tags(void *out, const char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		if (bytes[i] == '<')
			fputs("\\u003c", out);
		else
			putc_unlocked(bytes[i], out);
	}
	return (ssize_t)size;
}

static void write_settings(const struct output_style *style, FILE *json)
{
	fprintf(json, ",\"showsPlumbing\":%s", style->shows_plumbing ? "true" : "false");
	if (style->navigation)
		fprintf(json, ",\"servedUnixMs\":%s",
			format_integer(clock_ns(CLOCK_REALTIME) / NS_PER_MS).text);
}

static void write_comparison(const struct comparison *comparison, FILE *json)
{
	/* The page compares functions itself, so that they follow its filters. */
	struct comparison without_functions = *comparison;

	without_functions.functions.count = 0;
	fputs(",\"comparison\":", json);
	json_comparison(json, &without_functions);
	fprintf(json, ",\"bases\":[%s\"run\",\"share\"]",
		comparison_has_rates(comparison) ? "\"second\"," : "");
}

/* The caller frees it. */
static char *title_of(const struct report *report, const struct comparison *comparison)
{
	if (!comparison)
		return report_title(report);
	AUTO_FREE char *now = report_title(comparison->reports[SIDE_NEW]);

	return xasprintf("comparison with a base: %s", now);
}

static int write_data(const struct report *report, const struct comparison *comparison,
		      const struct output_style *style, FILE *out)
{
	FILE *json = fopencookie(out, "w", (cookie_io_functions_t){ .write = write_without_tags });

	if (!json)
		return last_error();
	CLEANUP(page_stacks_free_at) struct page_stacks *stacks = page_stacks_new(report);
	struct groups groups = make_groups(report);

	fputs("<script type=\"application/json\" id=\"data\">{\"report\":", out);
	output_json.write(groups.report, style, json);
	fputs(",\"health\":", json);
	json_health(json, comparison ? comparison->reports[SIDE_NEW] : report);
	fputs(",\"stacks\":", json);
	page_stacks_write_tables(stacks, json);
	write_settings(style, json);
	if (comparison)
		write_comparison(comparison, json);
	else
		page_details_write(report, stacks, json);
	if (!comparison && style->sources.open) {
		fputs(",\"sources\":", json);
		page_excerpts_write(report, &style->sources, json);
	}
	fclose(json);
	fputs("}</script>\n<script type=\"text/plain\" id=\"packed\">", out);
	page_stacks_write_rows(stacks, &groups.of_row, out);
	fputs("</script>\n", out);
	report_free(groups.report);
	vec_free(&groups.of_row);
	return 0;
}

static int write_page(const struct report *report, const struct comparison *comparison,
		      const struct output_style *style, FILE *out)
{
	AUTO_FREE char *title = title_of(report, comparison);

	fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
	      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
	      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	      "script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:\">\n"
	      "<link rel=\"icon\" href=\"data:,\">\n<title>",
	      out);
	markup_text(out, title);
	fprintf(out, "</title>\n<style>\n%s</style>\n</head>\n<body>\n<nav>%s</nav>\n%s",
		page_style, style->navigation ?: "", page_body);
	int error = write_data(report, comparison, style, out);

	fprintf(out, "<script>\n\"use strict\";\n%s</script>\n</body>\n</html>\n", page_script);
	return error;
}

static int html_write(const struct report *report, const struct output_style *style, FILE *out)
{
	return write_page(report, NULL, style, out);
}

static int html_write_comparison(const struct comparison *comparison,
				 const struct output_style *style, FILE *out)
{
	return write_page(comparison->joint, comparison, style, out);
}

static enum recognition html_recognise(struct cursor head)
{
	return strncasecmp((const char *)head.at, "<!DOCTYPE html", strlen("<!DOCTYPE html")) ?
		       RECOGNISED_NOT :
		       RECOGNISED_SURELY;
}

const struct output_format output_html = {
	.name = "html",
	.extension = ".html",
	.write = html_write,
	.write_comparison = html_write_comparison,
	.recognise = html_recognise,
};
