/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Matches a string against the pattern of glob(), one step at a time, as a BPF loop needs it.
 *
 * The loader compiles a pattern into 16-bit tokens. A token from 1 to 255 matches that byte. On a
 * mismatch, the latest star takes one more byte and the rest of the pattern starts again; no
 * earlier star ever needs to be revisited.
 */
#pragma once

#include "program.h"

#define WILDCARD_MAX_TOKENS (PROGRAM_MAX_LITERAL_BYTES / 2)
#define WILDCARD_SET_TOKENS 16

enum wildcard_token {
	WILDCARD_END,
	WILDCARD_STAR = 256,
	WILDCARD_ANY,
	WILDCARD_SET, /* the next WILDCARD_SET_TOKENS hold a bit for each byte */
};

enum wildcard_verdict {
	WILDCARD_UNDECIDED,
	WILDCARD_DIFFERS,
	WILDCARD_MATCHES,
	WILDCARD_UNKNOWN, /* it depends on the part of the string that was cut off */
};

struct wildcard_match {
	__u64 at, token; /* the places in the string and among the tokens */
	__u64 star_at, after_star; /* where to start again; after_star is 0 before the first star */
	__u64 is_cut, verdict;
};

/* byte is the one at match->at, which is 0 at the string's end. */
INLINE enum wildcard_verdict wildcard_step(struct wildcard_match *match,
					   const volatile __u16 *tokens, __u8 byte)
{
	__u64 token = tokens[match->token % WILDCARD_MAX_TOKENS], next = match->token + 1;

	if (token == WILDCARD_STAR) {
		match->token = match->after_star = next;
		match->star_at = match->at;
		return tokens[next % WILDCARD_MAX_TOKENS] ? WILDCARD_UNDECIDED : WILDCARD_MATCHES;
	}
	if (!byte && match->is_cut)
		return WILDCARD_UNKNOWN;
	if (!byte)
		return token == WILDCARD_END ? WILDCARD_MATCHES : WILDCARD_DIFFERS;
	if (token == WILDCARD_SET) {
		if (tokens[(next + byte / 16) % WILDCARD_MAX_TOKENS] >> byte % 16 & 1)
			token = byte;
		next += WILDCARD_SET_TOKENS;
	}
	if (token == byte || token == WILDCARD_ANY) {
		match->token = next;
		match->at++;
		return WILDCARD_UNDECIDED;
	}
	match->token = match->after_star;
	match->at = ++match->star_at;
	return match->after_star ? WILDCARD_UNDECIDED : WILDCARD_DIFFERS;
}
