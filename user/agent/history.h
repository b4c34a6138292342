/*
 * A job's recent past. A window is a report into which consecutive intervals are merged, and a
 * history is the last few windows.
 */
#pragma once

#include "report/report.h"

#define HISTORY_WINDOWS 6

/* Creates *window if it is NULL. At max_bytes, its lightest rows go to its overflow row. */
void window_add(struct report **window, const struct report *interval, size_t max_bytes);

/* A zeroed history is empty. */
struct history {
	struct report *windows[HISTORY_WINDOWS]; /* the newest first */
	/*
	 * Only the latest interval's notes are kept, because notes repeat with different figures.
	 */
	struct report *notes;
};

void history_free(struct history *history);
/* The history keeps at least span_ns, and at most a fifth more. */
void history_add(struct history *history, const struct report *interval, uint64_t span_ns);
/* Merges the newest windows that together cover span_ns. Returns NULL if there is none yet. */
struct report *history_report(const struct history *history, uint64_t span_ns);
