/* A moment's worth of a job's events: aggregated, but with places for frames and no names yet. */
#pragma once

#include "sym/symbolizer.h"

struct recent_place {
	struct place place;
	uint32_t id_plus_one; /* 0 if there is none */
};

struct batch {
	struct report *report; /* its stacks hold ids of places */
	struct interner places;
	VEC(struct recent_place) recent_places; /* by their distance from a stack's first frame */
	struct interner memo_keys; /* see batch_remember() */
	u32_vec memo_ends, memo_ids;
	bool has_unread_file; /* its symbols should be read soon, before it can be overwritten */
	uint64_t null_values, stack_bytes, unlisted_events;
};

struct batch *batch_new(const struct report *model);
void batch_free(struct batch *batch);

/*
 * Both give an id for a stack. A place's height is the number of native frames outside it. Most
 * places are those of the last stack at that height, which spares a search.
 */
uint32_t batch_add_place(struct batch *batch, const struct place *place, size_t height,
			 bool is_plumbing);
/* A frame that has its names already, as strings of the batch's report. */
uint32_t batch_add_frame(struct batch *batch, const struct frame *frame);

/* Finds or makes a row like one of another batch, with its facts, and with these flags added. */
uint32_t batch_import_row(struct batch *to, const struct batch *from, uint32_t row, uint32_t flags);

/* What a runtime's frame is known by, before it has names. */
struct memo_key {
	uint64_t owner, identity[3];
};

/* Remembers that a key stands for the ids from first on, so that it need not be named again. */
void batch_remember(struct batch *batch, const struct memo_key *key, const u32_vec *ids,
		    size_t first);
/* Appends those ids. Returns false if the key is new to this batch. */
bool batch_recall(const struct batch *batch, const struct memo_key *key, u32_vec *ids);

/* Copies a stack of another batch. */
uint32_t batch_import_stack(struct batch *to, const struct batch *from, uint32_t id);

/* Names the batch's frames, and merges it into a report. */
void batch_merge(const struct batch *batch, struct symbolizer *symbolizer, bool keeps_events,
		 struct report *to);
/* Frees the debug information that naming has read from the batch's files. */
void batch_close_debug_info(const struct batch *batch);
