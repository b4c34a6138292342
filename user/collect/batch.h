/* A moment's worth of a job's events: aggregated, but with places for frames and no names yet. */
#pragma once

#include "sym/symbolizer.h"

struct batch {
	struct report *report; /* its stacks hold ids of places */
	struct interner places;
	bool has_unread_file; /* its symbols should be read soon, before it can be overwritten */
	uint64_t null_values, stack_bytes, unlisted_events;
};

struct batch *batch_new(const struct report *model);
void batch_free(struct batch *batch);

/* Both give an id for a stack.  */
uint32_t batch_add_place(struct batch *batch, const struct place *place, bool is_plumbing);
/* A frame that has its names already, as strings of the batch's report. */
uint32_t batch_add_frame(struct batch *batch, const struct frame *frame);

/* Names the batch's frames, and merges it into a report. */
void batch_merge(const struct batch *batch, struct symbolizer *symbolizer, bool keeps_events,
		 struct report *to);
