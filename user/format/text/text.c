/* The report for people: a title, a body that suits the data, one line of health, and notes. */
#include "format/text/text.h"

#include "format/text/comparison.h"
#include "report/merge.h"

static const char *noun_of(const struct report *report)
{
	if (report_is_of(report, "dump"))
		return "thread";
	if (report_is_of(report, "crash"))
		return "death";
	return report_is_profile(report) && !report_is_of_waits(report) ? "sample" : "event";
}

void text_write_health(const struct page *page)
{
	const struct report *report = page->report;
	CLEANUP(health_free) struct health health = report_health(report);
	char line[512];
	AUTO_FCLOSE FILE *out = fmemopen(line, sizeof(line), "w");

	if (!out)
		return;
	fprintf(out, "%s %s%s, %s lost", format_count(health.events).text, noun_of(report),
		plural(health.events), format_count(report->lost).text);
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
	page_wrap(page, TONE_HEADING, "Health: ", line);
	vec_each(&report->notes, note)
		page_wrap(page, TONE_WARNING, "Note: ", report_string(report, *note));
}

static void write_title(const struct page *page)
{
	const struct report *report = page->report;
	const char *event = report_string(report, report->labels.event);
	AUTO_FREE char *load = NULL;
	double weight = report_total_weight(report);

	if (report_is_of_waits(report))
		load = xasprintf(": %s %s", format_duration((wide_int)weight).text,
				 streq(report_string(report, report->labels.mode), "wall") ?
					 "in all threads together" :
					 "of waiting");
	else if (!report_is_profile(report))
		load = xstrdup("");
	else if (report_is_in_ns(report) && report->period && report->duration_ns)
		load = xasprintf(" at %.0f Hz, %.2f CPUs busy", 1e9 / (double)report->period,
				 weight / (double)MAX(report->duration_ns, 1));
	else if (report_is_in_ns(report))
		load = xasprintf(": %s of %s", format_duration((wide_int)weight).text, event);
	else
		load = xasprintf(", %s%s %s", report->period == 1 ? "" : "about ",
				 format_count((wide_int)weight).text, event);
	AUTO_FREE char *subject = report_title(report), *title = xasprintf("%s%s", subject, load);

	page_name(page, TONE_HEADING, title, page->style->columns);
	putc('\n', page->out);
}

static void (*body_of(const struct report *report))(const struct page *page)
{
	static const struct {
		const char *command;
		void (*write)(const struct page *page);
	} bodies[] = { { "profile", text_write_profile },
		       { "locks", text_write_locks },
		       { "dump", text_write_dump },
		       { "crash", text_write_crashes } };

	for (size_t i = 0; i < ARRAY_SIZE(bodies); i++)
		if (report_is_of(report, bodies[i].command))
			return bodies[i].write;
	return text_write_values;
}

static int text_write(const struct report *report, const struct output_style *style, FILE *out)
{
	/* Single threads are shown with their lines; all else adds up by function. */

	CLEANUP(report_free_at)
	struct report *functions = report_is_of_threads(report) ?
					   NULL :
					   report_by_function(report, style->shows_plumbing);
	struct page page = { functions ?: report, style, out };

	write_title(&page);
	text_write_deadlocks(&page);
	if (report->rows.count)
		body_of(report)(&page);
	putc('\n', out);
	text_write_health(&page);
	return 0;
}

const struct output_format output_text = {
	.name = "text",
	.extension = ".txt",
	.is_for_people = true,
	.write = text_write,
	.write_comparison = text_write_comparison,
	.write_events = text_write_events,
};
