/* Reports that grow by a job's intervals, within a bound: one window, or the last few in turn. */
#pragma once

#include "report/report.h"

#define HISTORY_WINDOWS 6

/* Makes *window if it is NULL. Once it is large, further events go to its "other" row. */
void window_add(struct report **window, const struct report *interval, size_t max_bytes);

/* Zeroed, it is empty. */
struct history {
	struct report *windows[HISTORY_WINDOWS]; /* the newest first */
	struct report
		*notes; /* the latest that an interval had, for they repeat with other figures */
};

void history_free(struct history *history);
/* It holds at least span_ns, and at most a fifth more. */
void history_add(struct history *history, const struct report *interval, uint64_t span_ns);
/* Merges the newest windows that together cover span_ns. Returns NULL if there is none yet. */
struct report *history_report(const struct history *history, uint64_t span_ns);
