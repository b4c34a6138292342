/*
 * Keeps the last few intervals of a run, and shows them: on the whole terminal, from a thread of
 * its own, or else as one table after another.
 */
#pragma once

#include <stdatomic.h>

#include "format/format.h"
#include "top/ranking.h"

struct live_options {
	struct output_style style;
	uint64_t window_ns;
	enum grouping grouping;
};

struct live;

/* Call it before a command is started. */
int live_new(const struct live_options *options, struct live **live);
void live_free(struct live *live);
DEFINE_CLEANUP(struct live *, live_free)

/* From any one thread. *has_quit is set, then or later, when the run should end. */
void live_add(struct live *live, const struct report *interval, atomic_bool *has_quit);
/* Gives the terminal back, and leaves the last table on it. */
void live_end(struct live *live);
