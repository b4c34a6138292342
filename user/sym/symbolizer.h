/* Addresses in, names out. It may read large files, so it never runs on the collector's thread. */
#pragma once

#include "report/report.h"
#include "sym/place.h"

struct kernel_namer {
	void *context;
	/* "function" or "function [module]", for the caller to free; or NULL. */
	char *(*name)(void *context, uint64_t address);
};

struct symbolizer;

struct symbolizer *symbolizer_new(struct kernel_namer kernel);
void symbolizer_free(struct symbolizer *symbolizer);

/* Appends the ids of the frames at a place, innermost first. */
void symbolizer_name(struct symbolizer *symbolizer, const struct place *place,
		     struct report *report, u32_vec *frames);

/* Replaces a report by one with the JIT names that have arrived since, and notes on what has none.
 */
void symbolizer_finish(struct symbolizer *symbolizer, struct report **report);
