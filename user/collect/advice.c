#include "collect/advice.h"

#include "collect/losses.h"
#include "report/view.h"

#define IDLE_SHARE 0.02
#define FEW_SAMPLES 30
#define NOTEWORTHY_CUT_SHARE 0.01

static const struct {
	const char *reason, *advice;
} cut_advice[] = {
	{ "stack_limit", "are deeper than what is copied; raise --stack-size, for example to 2M" },
	{ "unreadable_stack",
	  "lead into memory that was not copied: swapped out, or another stack" },
	{ "no_unwind_rules", "end in code that has neither unwind rules nor a frame pointer; build "
			     "it with -fasynchronous-unwind-tables" },
	{ "interpreter_frames",
	  "lack some of their interpreter's frames, which were lost or could not be read" },
	{ "missing_file", "end in a file that could not be opened; -v names it" },
	{ "32_bit_process",
	  "belong to 32-bit processes, of which only the innermost function is shown" },
};

static void advise_on_profile(struct report *report, const struct health *health)
{
	double busy = report_total_weight(report) / (double)MAX(report->duration_ns, 1);
	bool is_long_enough = report->duration_ns > 10 * report->period;

	if (!report_is_in_ns(report) || report->lost || report->labels.lead)
		return;
	if (is_long_enough && busy < IDLE_SHARE)
		report_add_note(report,
				"the target was idle (%.1f%% of one CPU), and a CPU profile sees "
				"only running code; profile it under load, or see where it waits "
				"with --mode wall",
				100 * busy);
	else if (health->events < FEW_SAMPLES)
		report_add_note(
			report,
			"there are too few samples to trust the shares; run for longer, or %s",
			report_counter(report, REPORT_SKIPPED_SAMPLES) ?
				"raise --max-overhead" :
				"sample faster with -F 999");
}

static void advise_on_waits(struct report *report)
{
	double total = report_total_weight(report), unplaced = 0;
	double borrowed = (double)report_counter(report, COUNTER_OF_BORROWED_NS);
	/* `locks` has no -F, and its waits without a stack have no lock either. */
	const char *remedy = report->layout == LAYOUT_PROFILE ? "; -F 999 leaves less" : "";

	for (uint32_t row = 0; row < report->rows.count; row++)
		if (!(report_row_id(report, row)->flags & (ROW_HAS_STACK | ROW_OTHER)))
			unplaced += report_weight(report, row);
	if (unplaced > NOTEWORTHY_CUT_SHARE * total)
		report_add_note(report,
				"%.0f%% of the time has no stack: %sit is of threads that ran or "
				"waited too briefly to be sampled%s",
				100 * unplaced / total, report->lost ? "events were lost, or " : "",
				remedy);
	if (borrowed > NOTEWORTHY_CUT_SHARE * total)
		report_add_note(
			report,
			"%.0f%% of the time is of processes that ended before any sample hit them, "
			"and is shown with the stacks of others of the same name%s",
			100 * borrowed / total, remedy);
}

void advice_add(struct report *report)
{
	CLEANUP(health_free) struct health health = report_health(report);
	uint64_t nulls = report_counter(report, "null_values");
	uint64_t unlisted = report_counter(report, "unlisted_events");

	if (report_has_trait(report, TRAIT_SAMPLED))
		advise_on_profile(report, &health);
	if (report_has_trait(report, TRAIT_WAITS))
		advise_on_waits(report);
	vec_each(&health.incomplete, cut) {
		double share = (double)cut->count / (double)health.stacks;

		for (size_t i = 0; share >= NOTEWORTHY_CUT_SHARE && i < ARRAY_SIZE(cut_advice); i++)
			if (streq(cut_advice[i].reason, report_string(report, cut->name)))
				report_add_note(report, "%.0f%% of stacks %s", 100 * share,
						cut_advice[i].advice);
	}
	loss_add_notes(report, report->layout == LAYOUT_PROFILE ? "sample less often" :
								  "keep fewer with --where");
	/* The nulls of calls that left by a jump have a note of their own. */
	if (nulls > report_counter(report, "ended_at_tail_call"))
		report_add_note(report,
				"%s event%s had a null, from a read that failed, a missing "
				"argument or a division by zero; a null in --where drops its event",
				format_count(nulls).text, plural(nulls));
	if (unlisted)
		report_add_note(
			report,
			"%s events are counted but not listed, because the output was too slow",
			format_count(unlisted).text);
	for (uint32_t row = 0; row < report->rows.count; row++)
		if (report_row_id(report, row)->flags & ROW_OTHER)
			report_add_note(report,
					"the report is full, so %s events are folded into [other]; "
					"group by less",
					format_count(report->rows.items[row].count).text);
}
