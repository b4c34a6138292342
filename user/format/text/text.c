/* The report for people: a title, a body that suits the data, one line of health, and notes. */
#include "format/text/text.h"

#include "format/text/comparison.h"
#include "format/text/holdings.h"
#include "report/merge.h"
#include "report/samples.h"

#define LARGE_OVERHEAD_PERCENT 5

/* A large share comes with its amount, since of an idle target's time it is still little. */
static void write_overhead(const struct report *report, FILE *out)
{
	double percent = report_overhead_percent(report);

	if (percent >= 0)
		fprintf(out, ", %.1f%% overhead", percent);
	if (percent >= LARGE_OVERHEAD_PERCENT)
		fprintf(out, " (%s)",
			format_duration(report_counter(report, REPORT_OVERHEAD_NS)).text);
}

/* shown_note is left out; it may be 0. */
static void write_health(const struct page *page, uint32_t shown_note)
{
	const struct report *report = page->report;
	CLEANUP(health_free) struct health health = report_health(report);
	char line[512];
	AUTO_FCLOSE FILE *out = fmemopen(line, sizeof(line), "w");

	if (!out)
		return;
	fprintf(out, "%s %s%s, %s lost", format_count(health.events).text,
		report_health_noun(report), plural(health.events), format_count(report->lost).text);
	/* Rounded down, so that 100% means all. */
	if (health.stacks)
		fprintf(out, ", %g%% of stacks complete",
			(double)(uint64_t)((wide_int)health.stacks_complete * 1000 /
					   health.stacks) /
				10);
	write_overhead(report, out);
	vec_each(&health.incomplete, cut)
		fprintf(out, "%s%s %s", cut == health.incomplete.items ? "; cut short: " : ", ",
			format_count(cut->count).text, report_string(report, cut->name));
	fclose(take(out));
	line[sizeof(line) - 1] = '\0';
	page_wrap(page, TONE_HEADING, "Health: ", line);
	vec_each(&report->notes, note)
		if (*note != shown_note)
			page_wrap(page, TONE_WARNING, "Note: ", report_string(report, *note));
}

void text_write_health(const struct page *page)
{
	write_health(page, 0);
}

/* On average, where the rate was lowered. */
static double sampling_hz(const struct report *report)
{
	CLEANUP(health_free) struct health health = report_health(report);

	if (!report_counter(report, REPORT_SKIPPED_SAMPLES) || !health.events)
		return 1e9 / (double)report->period;
	return 1e9 * (double)health.events / report_total_weight(report);
}

/* What follows the title: the run's total, if rows are shares of one. The caller frees it. */
static char *describe_total(const struct report *report)
{
	const char *event = report_string(report, report->labels.event);
	double weight = report_total_weight(report);
	struct short_text total = format_amount(report_weight_unit(report), (wide_int)weight);
	bool is_sampled = report_has_trait(report, TRAIT_SAMPLED);
	int type = report_weight_index(report);

	if (!report_divides_by_stack(report) || type < 0)
		return xstrdup("");
	const char *name =
		*event ? event : report_string(report, report->sample_types.items[type].name);

	if (report->labels.caption && type == report->value_index)
		return xasprintf(": %s %s", total.text,
				 report_string(report, report->labels.caption));
	if (is_sampled && report_is_in_ns(report) && report->period && report->duration_ns)
		return xasprintf(" at %.0f Hz, %.2f CPUs busy", sampling_hz(report),
				 weight / (double)report->duration_ns);
	if (!streq(report_weight_unit(report), UNIT_COUNT))
		return xasprintf(": %s of %s", total.text, name);
	bool is_estimate = is_sampled && type == report->value_index && report->period != 1;

	return xasprintf(", %s%s %s", is_estimate ? "about " : "", total.text, name);
}

static void write_title(const struct page *page)
{
	AUTO_FREE char *name = report_title(page->report), *total = describe_total(page->report);
	AUTO_FREE char *title = xasprintf("%s%s", name, total);

	page_name(page, TONE_HEADING, title, page->style->columns);
	putc('\n', page->out);
}

static void write_other_sample_types(const struct page *page)
{
	const struct report *report = page->report;
	AUTO_FREE char *names = NULL;

	if (!report_has_more_samples(report))
		return;
	for (int type = 0; type < (int)report->sample_types.count; type++) {
		if (type == report_weight_index(report))
			continue;
		AUTO_FREE char *before = names;

		names = xasprintf("%s%s%s", before ?: "", before ? ", " : "",
				  report_string(report, report->sample_types.items[type].name));
	}
	page_wrap(page, TONE_FAINT, "--sample-type also shows: ", names ?: "");
}

static void (*const bodies[LAYOUT_COUNT])(const struct page *page) = {
	[LAYOUT_TABLE] = text_write_values,   [LAYOUT_PROFILE] = text_write_profile,
	[LAYOUT_LOCKS] = text_write_locks,    [LAYOUT_THREADS] = text_write_dump,
	[LAYOUT_DEATHS] = text_write_crashes,
};

static int text_write(const struct report *report, const struct output_style *style, FILE *out)
{
	/* Threads are shown with their source lines. Other reports are summed by function. */
	CLEANUP(report_free_at)
	struct report *functions = report_lists_threads(report) ?
					   NULL :
					   report_by_function(report, style->shows_plumbing);
	struct page page = { functions ?: report, style, out };

	write_title(&page);
	text_write_deadlocks(&page);
	if (page.report->labels.lead) {
		putc('\n', out);
		page_wrap(&page, TONE_WARNING,
			  "Note: ", report_string(page.report, page.report->labels.lead));
	}
	if (text_has_holdings(report))
		text_write_holdings(&(struct page){ report, style, out });
	else if (report->rows.count)
		bodies[report->layout](&page);
	putc('\n', out);
	write_other_sample_types(&page);
	write_health(&page, page.report->labels.lead);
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
