/* Addresses in, names out. It may read large files, so it never runs on the collector's thread. */
#pragma once

#include "sym/namer.h"
#include "sym/place.h"

struct kernel_namer {
	void *context;
	/* "function" or "function [module]", for the caller to free; or NULL. */
	char *(*name)(void *context, uint64_t address);
};

struct symbolizer;

struct symbolizer *symbolizer_new(struct kernel_namer kernel, enum naming_detail detail);
void symbolizer_free(struct symbolizer *symbolizer);
void symbolizer_set_detail(struct symbolizer *symbolizer, enum naming_detail detail);

/* Appends the ids of the frames at a place, innermost first. It never waits for the network. */
void symbolizer_name(struct symbolizer *symbolizer, const struct place *place,
		     struct report *report, u32_vec *frames);
/* How many places it has named. Any thread may ask. */
uint64_t symbolizer_progress(const struct symbolizer *symbolizer);

/* Gives debuginfod some time to send what was asked of it. */
void symbolizer_await(struct symbolizer *symbolizer);

/* Replaces a report by one with the names that have arrived since, and notes on what has none. */
void symbolizer_finish(struct symbolizer *symbolizer, struct report **report);

/* Releases what is kept for symbolizer_finish(). No unfinished report may be left. */
void symbolizer_forget(struct symbolizer *symbolizer);
