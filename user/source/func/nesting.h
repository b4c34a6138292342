/* How deep each thread is in traced calls, for the indented call log. */
#pragma once

#include "base/intern.h"
#include "records.h"

struct open_call {
	uint64_t depth;
	uint32_t site;
};

/* Zeroed, it is empty. */
struct nesting {
	struct interner tids;
	VEC(VEC(struct open_call)) threads;
};

void nesting_free(struct nesting *nesting);
/* Takes note of a call's beginning or end, and returns how many calls enclose it. */
uint32_t nesting_level(struct nesting *nesting, const struct event *event);
