#include "agent/history.h"

#include "collect/advice.h"
#include "report/merge.h"
#include "report/view.h"
#include "report/waits.h"

#define HISTORY_WINDOW_MAX_BYTES (4 * MIB)
/* An estimate of a row's size, with its histogram and its time slices. */
#define ROW_USUAL_BYTES (sizeof(struct row) + 64)

static size_t bytes_of(const struct report *report)
{
	return report->strings.bytes + report->frames.bytes + report->stacks.bytes +
	       report->row_ids.bytes + report->rows.count * ROW_USUAL_BYTES;
}

static bool is_chosen(void *chosen, const struct report *report, uint32_t row)
{
	return ((const bool *)chosen)[row];
}

static bool is_idle(const struct report *report, uint32_t row)
{
	return report_has_trait(report, TRAIT_WAITS) && wait_view(report, row).class == WAIT_IDLE;
}

/*
 * Returns a copy in which the lighter half of the rows is folded into the overflow row. Idle waits
 * count as the lightest, for thousands of sleeping threads outweigh the one wait that matters.
 */
static struct report *halve(const struct report *window)
{
	CLEANUP(u32_vec_free) u32_vec sorted = report_sorted_rows(window);
	AUTO_FREE bool *chosen = xcalloc(window->rows.count, sizeof(*chosen));
	struct report *half = report_new_like(window);
	size_t room = window->rows.count / 2;

	for (int takes_idle = 0; takes_idle < 2; takes_idle++) {
		vec_each(&sorted, row) {
			if (room && !chosen[*row] && (takes_idle || !is_idle(window, *row))) {
				chosen[*row] = true;
				room--;
			}
		}
	}
	report_merge(half, window,
		     &(struct merge_options){
			     .keeps_row = is_chosen, .context = chosen, .folds_rest = true });
	return half;
}

void window_add(struct report **window, const struct report *interval, size_t max_bytes)
{
	*window = *window ?: report_new_like(interval);
	while (bytes_of(*window) >= max_bytes && (*window)->rows.count > 2) {
		CLEANUP(report_free_at) struct report *full = *window;

		*window = halve(full);
	}
	report_merge(*window, interval,
		     &(struct merge_options){ .offset_ns = (*window)->duration_ns });
}

void history_free(struct history *history)
{
	for (size_t i = 0; i < HISTORY_WINDOWS; i++)
		report_free(take(history->windows[i]));
	report_free(take(history->notes));
}

static uint64_t end_of(const struct report *report)
{
	return report->start_unix_ns + report->duration_ns;
}

void history_add(struct history *history, const struct report *interval, uint64_t span_ns)
{
	struct report **windows = history->windows;

	if (windows[0] && windows[0]->duration_ns >= span_ns / (HISTORY_WINDOWS - 1)) {
		report_free(windows[HISTORY_WINDOWS - 1]);
		memmove(windows + 1, windows, (HISTORY_WINDOWS - 1) * sizeof(*windows));
		windows[0] = NULL;
		report_free(take(history->notes));
	}
	window_add(&windows[0], interval, HISTORY_WINDOW_MAX_BYTES);
	report_drop_notes(windows[0]);
	/* An interval is dated when it arrives, so the one that was least delayed is the truest. */
	windows[0]->start_unix_ns =
		MIN(windows[0]->start_unix_ns, end_of(interval) - windows[0]->duration_ns);
	if (interval->notes.count) {
		report_free(history->notes);
		history->notes = report_new();
		report_merge_notes(history->notes, interval);
	}
}

struct report *history_report(const struct history *history, uint64_t span_ns)
{
	struct report *report = NULL;
	size_t count = 0;

	for (uint64_t covered_ns = 0;
	     count < HISTORY_WINDOWS && history->windows[count] && covered_ns < span_ns; count++)
		covered_ns += history->windows[count]->duration_ns;
	while (count--)
		window_add(&report, history->windows[count], SIZE_MAX);
	if (!report)
		return NULL;
	/* Durations leave out a suspend or a step of the clock, so we count back from the end. */
	report->start_unix_ns = end_of(history->windows[0]) - report->duration_ns;
	if (history->notes)
		report_merge_notes(report, history->notes);
	advice_add(report);
	return report;
}
