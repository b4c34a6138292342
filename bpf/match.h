/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The step of glob(). */
#pragma once

#include "filter.h"
#include "wildcard.h"

struct string_match {
	struct wildcard_match match;
	const __u8 *bytes;
	__u64 length;
};

static long advance_match(__u32 round, struct string_match *string)
{
	__u64 at = string->match.at;
	__u8 byte = 0;

	barrier_var(at); /* or clang checks one copy of it, and uses another */
	if (at < string->length)
		byte = string->bytes[at];
	string->match.verdict = wildcard_step(
		&string->match, (const volatile __u16 *)settings.program.literals, byte);
	/* The tests above have told the verifier something of these, which it must forget again. */
	string->match.at += control.zero;
	string->match.star_at += control.zero;
	string->match.token += control.zero;
	string->match.after_star += control.zero;
	return ends_loop(string->match.verdict);
}

/* The pattern's tokens start at that offset in the literals. */
NOINLINE void match_string(struct cell *to, const struct cell *from, __u32 length, __u32 offset)
{
	/* Were these known numbers, the verifier would follow every round. */
	__u64 zero = control.zero;
	struct string_match string = {
		{ zero, zero + offset / 2, zero, zero, from->bits, zero },
		(const __u8 *)(from + 1),
		length,
	};

	*to = cell_null();
	if (from->type != CELL_STRING)
		return;
	bpf_loop((length + 1) * WILDCARD_MAX_TOKENS, advance_match, &string, 0);
	if (string.match.verdict != WILDCARD_UNKNOWN)
		*to = cell_signed(string.match.verdict == WILDCARD_MATCHES);
}
