/*
 * Shapes a job's profile so that a store of profiles takes it. The rules are those of Pyroscope's
 * default config, which also apply to what it gets by OTLP:
 *
 *   - Each label of a sample makes a series of its own, and there may be 5,000 series.
 *   - A sample type has no "-", and a query separates its parts with ":".
 *   - A profile has at most 16,000 samples. One of more than 2 MiB never passes the rate limit.
 *   - Profiles of one series with the same time count as copies of each other.
 */
#pragma once

#include "agent/job_config.h"
#include "base/bytes.h"

#define PIECE_MAX_SAMPLES 16000
#define PIECE_MAX_BYTES MIB

struct piece_sink {
	void *context;
	/* Appends a request's body, and returns its size without compression. */
	size_t (*encode)(void *context, const struct report *piece, byte_vec *body);
	/* It may take the body. */
	void (*post)(void *context, const struct report *piece, byte_vec *body);
};

/*
 * A copy of the rows that pass the filter. It has only the keys that are fit to be labels, and
 * plain names for them and for its sample types. The caller frees it.
 */
struct report *pieces_prepare(const struct report *whole, const struct job_config *job,
			      bool spells_numbers, row_filter keeps_row, void *context);

/*
 * Posts a profile in as many pieces as the limits demand. A store averages levels over profiles, so
 * a reading goes as one piece, in which the smallest rows are folded together.
 */
void pieces_post(const struct report *profile, const struct piece_sink *sink);
