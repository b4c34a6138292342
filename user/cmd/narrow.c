#include "cmd/narrow.h"

#include <fnmatch.h>

#include "report/merge.h"
#include "report/view.h"

enum match {
	MATCH_FOCUS = 1,
	MATCH_IGNORE = 2,
};

struct matches {
	const struct narrowing *narrowing;
	u32_vec of_frame;
	uint32_t seen; /* in any row */
};

void narrowing_free(struct narrowing *narrowing)
{
	patterns_free(&narrowing->focus);
	patterns_free(&narrowing->ignore);
}

static bool matches_frame(const struct pattern *pattern, const struct report *report,
			  const struct frame *frame, const char *label)
{
	struct object module = { .path = (char *)report_string(report, frame->module) };

	/* Names such as Foo#bar:12 or a probe's PROVIDER:NAME have a colon of their own. */
	if (pattern->module && !fnmatch(pattern->typed, label, 0))
		return true;
	return pattern_covers_module(pattern, &module) &&
	       (pattern_matches(pattern, label) ||
		(frame->symbol && pattern_matches(pattern, report_string(report, frame->symbol))));
}

static uint32_t match(const struct narrowing *narrowing, const struct report *report,
		      const struct frame *frame)
{
	AUTO_FREE char *label = frame_label(report, frame);
	uint32_t found = 0;

	vec_each(&narrowing->focus, pattern)
		found |= matches_frame(pattern, report, frame, label) ? MATCH_FOCUS : 0;
	vec_each(&narrowing->ignore, pattern)
		found |= matches_frame(pattern, report, frame, label) ? MATCH_IGNORE : 0;
	return found;
}

static bool keeps_row(void *context, const struct report *report, uint32_t row)
{
	struct matches *matches = context;
	const struct row_id *id = report_row_id(report, row);
	struct stack stack = report_stack(report, id->stack);
	uint32_t found = 0;

	if (report_names_rows(report))
		found = match(matches->narrowing, report, &(struct frame){ .function = id->name });
	for (size_t i = 0; i < stack.depth; i++)
		found |= matches->of_frame.items[stack.frames[i]];
	matches->seen |= found;
	return found == (matches->narrowing->focus.count ? MATCH_FOCUS : 0);
}

static void note_miss(struct report *report, const char *option, const pattern_vec *patterns)
{
	const struct pattern *first = patterns->items;

	if (first && first->is_regex)
		report_add_note(report, "%s %s matches nothing", option, first->typed);
	else if (first)
		report_add_note(report,
				"%s %s matches nothing; a glob covers a whole name, so try '*%s*'",
				option, first->typed, first->name);
}

void narrowing_apply(const struct narrowing *narrowing, struct report **report)
{
	if (!narrowing->focus.count && !narrowing->ignore.count)
		return;
	CLEANUP(report_free_at) struct report *whole = *report;
	struct matches matches = { .narrowing = narrowing };

	for (uint32_t frame = 0; frame < intern_count(&whole->frames); frame++)
		vec_push(&matches.of_frame, match(narrowing, whole, report_frame(whole, frame)));
	*report = report_new_like(whole);
	report_merge(*report, whole,
		     &(struct merge_options){ .keeps_row = keeps_row, .context = &matches });
	report_add_note(*report, "this is the %.1f%% of the run that --focus and --ignore leave",
			100 * report_total_weight(*report) / MAX(report_total_weight(whole), 1));
	if (!(matches.seen & MATCH_FOCUS))
		note_miss(*report, "--focus", &narrowing->focus);
	if (!(matches.seen & MATCH_IGNORE))
		note_miss(*report, "--ignore", &narrowing->ignore);
	vec_free(&matches.of_frame);
}
