/* A dump that has tasks which are on no thread, in text. */
#pragma once

#include "format/text/text.h"
#include "report/task_groups.h"

/* The first phrase is the group's heading. */
typedef void (*task_explainer)(void *context, const struct task_group *group, bool is_deadlocked,
			       const string_vec *phrases);

/* For other formats: the words for each group, in order. Returns how many are beyond max_count. */
size_t text_explain_tasks(const struct report *report, size_t max_count, task_explainer explainer,
			  void *context);

/*
 * What the tasks wait for comes first, with the stacks of those that hold or want a lock. Then
 * write_threads() gets a page of the threads alone. The other tasks follow, and the idle ones last.
 */
void text_write_with_tasks(const struct page *page, void (*write_threads)(const struct page *page));
