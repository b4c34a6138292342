/* The report for people: a title, a body that suits the data, one line of health, and notes. */
#include "output/text/text.h"

#include "report/merge.h"

/* Breaks at spaces; further lines are indented under the first word. */
static void write_wrapped(const struct page *page, enum tone tone, const char *lead,
			  const char *text)
{
	AUTO_FREE char *safe = text_printable(text);
	size_t indent = strlen(lead), used = indent;

	page_print(page, tone, "%s", lead);
	for (char *rest = safe, *word; (word = strsep(&rest, " "));) {
		if (page->style->wraps && used > indent &&
		    used + 1 + text_columns(word) > page->style->columns) {
			fprintf(page->out, "\n%*s", (int)indent, "");
			used = indent;
		}
		fprintf(page->out, "%s%s", used > indent ? " " : "", word);
		used += text_columns(word) + (used > indent);
	}
	putc('\n', page->out);
}

void text_write_health(const struct page *page)
{
	const struct report *report = page->report;
	CLEANUP(health_free) struct health health = report_health(report);
	char line[512];
	AUTO_FCLOSE FILE *out = fmemopen(line, sizeof(line), "w");

	if (!out)
		return;
	fprintf(out, "%s %s%s, %s lost", format_count(health.events).text,
		report_is_profile(report) ? "sample" : "event", plural(health.events),
		format_count(report->lost).text);
	/* Rounded down, so that 100% means all. */
	if (health.stacks)
		fprintf(out, ", %g%% of stacks complete",
			(double)(uint64_t)((wide_int)health.stacks_complete * 1000 /
					   health.stacks) /
				10);
	vec_each(&health.incomplete, cut)
		fprintf(out, "%s%s %s", cut == health.incomplete.items ? "; cut short: " : ", ",
			format_count(cut->count).text, report_string(report, cut->name));
	fclose(take(out));
	line[sizeof(line) - 1] = '\0';
	write_wrapped(page, TONE_HEADING, "Health: ", line);
	vec_each(&report->notes, note)
		write_wrapped(page, TONE_WARNING, "Note: ", report_string(report, *note));
}

static void write_title(const struct page *page)
{
	const struct report *report = page->report;
	const char *event = report_string(report, report->labels.event);
	AUTO_FREE char *load = NULL;
	double weight = 0;

	for (uint32_t row = 0; row < report->rows.count; row++)
		weight += report_weight(report, row);
	if (!report_is_profile(report))
		load = xstrdup("");
	else if (report_is_in_ns(report) && report->period)
		load = xasprintf(" at %.0f Hz, %.2f CPUs busy", 1e9 / (double)report->period,
				 weight / (double)MAX(report->duration_ns, 1));
	else
		load = xasprintf(", %s%s %s", report->period == 1 ? "" : "about ",
				 format_count((wide_int)weight).text, event);
	AUTO_FREE char *title =
		xasprintf("%s of %s: %s%s", report_string(report, report->labels.command),
			  report_string(report, report->labels.target),
			  format_duration(report->duration_ns).text, load);

	page_name(page, TONE_HEADING, title, page->style->columns);
	putc('\n', page->out);
}

static int text_write(const struct report *report, const struct output_style *style, FILE *out)
{
	/* Single threads are shown with their lines; all else adds up by function. */
	bool has_threads = report_is_of(report, "dump") || report_is_of(report, "crash");
	CLEANUP(report_free_at)
	struct report *functions =
		has_threads ? NULL : report_by_function(report, style->shows_plumbing);
	struct page page = { functions ?: report, style, out };

	write_title(&page);
	if (report->rows.count && report_is_profile(report))
		text_write_profile(&page);
	else if (report->rows.count)
		text_write_values(&page);
	putc('\n', out);
	text_write_health(&page);
	return 0;
}

const struct output_format output_text = {
	.name = "text",
	.extension = ".txt",
	.is_for_people = true,
	.write = text_write,
	.write_events = text_write_events,
};
