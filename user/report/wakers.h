/* What can be said of a waker once its frames have names. */
#pragma once

#include "report/report.h"

extern const char *const waker_kind_names[WAKER_KIND_COUNT];

/*
 * Finishes the waker and the holder of a row that is being named; it suits merge_options.
 *
 * An interrupt borrows whichever thread is on its CPU, and the kernel side sends that thread as the
 * waker. Only the names of the kernel's frames show that it had no part in the wake-up. And only
 * the names of the waiter's frames show whether its wait was for a lock, and so had a holder.
 */
void wakers_finish_row(struct report *named, struct row_id *id, const struct report *from,
		       uint32_t row);

/* The holder, if the row has one, and otherwise its waker; or NULL. */
static inline const struct waker *row_culprit(const struct report *report, const struct row_id *id)
{
	return report_waker(report, id->holder ?: id->waker);
}

static inline bool waker_is_thread(const struct waker *waker)
{
	return waker->kind == WAKER_TRACED || waker->kind == WAKER_OUTSIDE;
}

/* The thread's name, or else "interrupt" or "timer". */
const char *waker_name(const struct report *report, const struct waker *waker);
