/* A dump that has tasks which are on no thread, in text. */
#pragma once

#include "format/text/text.h"

/*
 * What the tasks wait for comes first, with the stacks of those that hold or want a lock. Then
 * write_threads() gets a page of the threads alone. The other tasks follow, and the idle ones last.
 */
void text_write_with_tasks(const struct page *page, void (*write_threads)(const struct page *page));
