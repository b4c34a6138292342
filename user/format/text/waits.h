/* The first screen of a report of waits: what was waited for, and whose fault it was. */
#pragma once

#include "format/text/groups.h"
#include "format/text/processes.h"
#include "format/text/text.h"
#include "report/waits.h"

/* The caller frees each text that the functions here return. */

/* Such as "mutex cache_lock". */
char *waits_describe_awaited(struct wait_view wait);
/* Such as "writer in pid 42 (server --port 80)". */
char *waits_describe_waker(const struct report *report, const struct waker *waker,
			   const struct process_names *names);
/* For a table's cell: where in the target the wake-up came from, or else the waker's name. */
char *waits_summarise_waker(const struct report *report, const struct waker *waker);
/* The same for whoever caused most of a group's time, with that share unless it is nearly all. */
char *waits_summarise_wakers(const struct report *report, const struct group *waits);
/* Where a row waits. It is never empty. */
char *waits_place(const struct report *report, uint32_t row);
/* The id of the waker that is to blame for a row's waits, or 0. */
uint32_t waits_culprit(const struct report *report, uint32_t row);

/*
 * Whether a row is of parked tasks. Their waits are not traced, but only sighted when the tasks are
 * read now and then. So the row's time is an estimate, and its count means nothing.
 */
bool waits_are_sighted(const struct report *report, uint32_t row);

/* For a profile of threads' states: the top waits, the holders of locks, and idle waits apart. */
void text_write_top_waits(const struct page *page);
/* The threads that kept others waiting for locks, with their stacks as they let go. */
void text_write_holders(const struct page *page);
/* The waker of one wait, and its stack; and likewise its holder, if that is another. */
void text_write_waker(const struct page *page, const struct row_id *id, int indent);
