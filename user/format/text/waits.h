/* The first screen of a report of waits: what was waited for, and whose fault it was. */
#pragma once

#include "format/text/text.h"

/* For a profile of threads' states: the top waits, the holders of locks, and idle waits apart. */
void text_write_top_waits(const struct page *page);
/* The threads that kept others waiting for locks, with their stacks as they let go. */
void text_write_holders(const struct page *page);
/* The waker of one wait, and its stack; and likewise its holder, if that is another. */
void text_write_waker(const struct page *page, const struct row_id *id, int indent);
