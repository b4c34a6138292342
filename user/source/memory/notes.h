/* What a report of memory says in words: its answer, how it was sampled, and what it missed. */
#pragma once

#include "source/memory/rows.h"

typedef VEC(struct account *) account_vec;

/* What could not be seen, and how the rest was. Those hold for any part of a run. */
void notes_add_limits(const account_vec *accounts, bool follows_blocks, struct report *report);
/* How far the figures were sampled. */
void notes_add_sampling(const account_vec *accounts, uint64_t max_percent, struct report *report);
/* Sets the stacks' total beside the processes' growth. It leads, unless another note does. */
void notes_add_answer(const account_vec *accounts, const struct reading_totals *totals,
		      struct report *report);
