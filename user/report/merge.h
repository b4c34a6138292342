/* Adds one report to another. Rows that come out equal become one. */
#pragma once

#include "report/report.h"

struct merge_options {
	/* Appends the frames of `to` that replace a frame of `from`. If NULL, frames are copied. */
	void (*map_frame)(void *context, struct report *to, uint32_t frame, u32_vec *frames);
	/* May amend the identity that a row of `from` is about to get in `to`. */
	void (*finish_row)(struct report *to, struct row_id *id, const struct report *from,
			   uint32_t row);
	row_filter keeps_row; /* NULL keeps all rows; it must be NULL with keeps_events */
	bool folds_rest; /* the rows that are not kept go to the "other" row */
	void *context;
	bool drops_stacks, drops_slices;
	bool drops_wakers; /* drops_stacks implies it */
	bool spreads_rows; /* each row lies evenly over the length of `from`, whatever its slices */
	bool drops_estimates; /* so that estimated and exact rows become one */
	bool drops_kernel_frames, drops_user_frames, drops_plumbing;
	size_t frame_limit; /* 0: none */
	const char *name; /* for all rows; NULL keeps their own */
	bool spells_numbers; /* keys and facts that are numbers become strings */
	bool matches_keys_by_position;
	struct key missing_key; /* the value of each key that `from` lacks; not a string */
	bool fills_last_key; /* the last key gets missing_key, even if `from` has that key */
	bool keeps_events;
	bool adds_levels; /* `from` is of other things than `to`, and not of a later time */
	u32_vec *row_map; /* if given, it gets the row of `to` that each merged row went to */
	uint64_t offset_ns; /* where on the time axis of `to` that of `from` starts */
};

/*
 * Both must have the same sample types. Keys are matched by name, and those that `to` lacks are
 * dropped. If `from` has a reading of its levels, that replaces the levels of `to`.
 */
void report_merge(struct report *to, const struct report *from,
		  const struct merge_options *options);
/* The part of that which adds the notes. */
void report_merge_notes(struct report *to, const struct report *from);

/* Whether two reports have the same layout and sample types, so that they can be merged. */
bool reports_measure_alike(const struct report *a, const struct report *b);
/* Merges another run, as if it had followed at once. Levels of different targets add up. */
void report_append(struct report *to, const struct report *from);

/* A frame of `from`, with its strings interned in `to`. */
struct frame report_import_frame(struct report *to, const struct report *from, uint32_t frame);

/* Clears the line, symbol and inlining, so that all frames of one function become equal. */
void frame_reduce_to_function(struct frame *frame);
/* A copy with one frame for each function, whatever its lines, symbols and inlining. */
struct report *report_by_function(const struct report *from, bool keeps_plumbing);
