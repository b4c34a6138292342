/*
 * A row's amounts over time. A report's time is cut into slices of equal length, which doubles
 * whenever there would be more than REPORT_MAX_SLICES. report.h has the functions that count.
 */
#pragma once

#include "report/report.h"

void slices_add(slice_vec *slices, uint64_t index, uint64_t count);
/* Takes a length from a file. The rows' indexes must be in terms of it already. */
void report_set_slice_length(struct report *report, uint64_t slice_ns);

/* Adds to a row's slice_sums a wait that ended at end_ns, over all the time that it lasted. */
void report_cover(struct report *report, uint32_t row, uint64_t length_ns, uint64_t end_ns);

/*
 * Moves amounts onto slices that have another length or start. An amount that lies across a
 * boundary is divided in proportion. What rounding takes from one row is given to the next, so
 * that many rows of one event each are divided as truly as one row of many.
 */
struct resampler {
	uint64_t slice_ns; /* of the new slices */
	float remainders[REPORT_MAX_SLICES]; /* by the slice that ends at the boundary */
};

/* Adds an amount that lies evenly between two times. */
void resampler_add(struct resampler *resampler, slice_vec *slices, uint64_t amount,
		   uint64_t from_ns, uint64_t to_ns);
