/* Notes on interpreters that were seen to run scripts, and whose frames tracer does not read. */
#pragma once

#include "report/report.h"
#include "runtime/stacks.h"

/* Zeroed, it is empty. */
struct unread_notes {
	u64_vec object_ids; /* of the files that have a note */
	string_vec texts;
};

void unread_notes_free(struct unread_notes *notes);

/* For a stack that has been unwound. A program that embeds an interpreter and never uses it, as
 * many servers do, gets no note. */
void unread_notes_watch(struct unread_notes *notes, const struct runtime_stack *stack);
void unread_notes_add(const struct unread_notes *notes, struct report *report);
