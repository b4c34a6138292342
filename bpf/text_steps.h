/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The steps of evaluate.h that compose a string: join() and ntop(). */
#pragma once

#include "common.h"

#if defined(SOURCE_RUNS_IN_KERNEL) || defined(SOURCE_MAY_SLEEP)
#define JOIN_MAX_WORDS 16
#define JOIN_WORD_BYTES 256

struct joined_cell {
	struct cell cell; /* while words are added, bits is the length so far */
	char bytes[STRING_MAX_BYTES + 8];
};

/*
 * Appends a space, unless it is the first word, and the string at an address. Returns false if not
 * all of it was added. It is global, so that the verifier walks it once and not once a word.
 */
__attribute__((noinline)) int join_word(struct joined_cell *to, __u64 address, int is_first)
{
	if (!to)
		return false;
	__u64 used = to->cell.bits;

	barrier_var(used);
	if (used >= STRING_MAX_BYTES - JOIN_WORD_BYTES)
		return false;
	to->bytes[used] = ' ';
	used += !is_first;
	long size = copy_user_string(to->bytes + used, JOIN_WORD_BYTES, address);

	to->cell.bits = used + size - 1;
	return size > 0 && size < JOIN_WORD_BYTES;
}

/* Joins the strings of a list in user memory that NULL ends, such as argv. */
NOINLINE void join_strings(struct joined_cell *to, __u64 list)
{
	bpf_probe_read_kernel(to, sizeof(*to), NULL); /* which clears it */
	for (int i = 0; i <= JOIN_MAX_WORDS; i++) {
		__u64 address = 0;
		long error = bpf_probe_read_user(&address, sizeof(address),
						 (void *)(list + i * sizeof(address)));

		if (error && !i)
			return;
		if (!address || i == JOIN_MAX_WORDS || !join_word(to, address, !i)) {
			to->cell = (struct cell){ address || error, CELL_STRING };
			return;
		}
	}
}
#endif

#ifdef SOURCE_RUNS_IN_KERNEL
/* Spells the IP address of size bytes that lies at an address in the kernel. */
NOINLINE void spell_ip_address(struct cell *to, __u64 address, __u8 size)
{
	static const char ipv4[] = "%pI4", ipv6[] = "%pI6";
	const __u32 room = string_room(IP_ADDRESS_MAX_BYTES);
	char *text = (char *)(to + 1);

	*to = cell_null();
	if (bpf_probe_read_kernel(text, 1, (void *)address))
		return;
	bpf_probe_read_kernel(text, room, NULL);
	if (bpf_snprintf(text, room, size == 4 ? ipv4 : ipv6, &address, sizeof(address)) > 0)
		to->type = CELL_STRING;
}
#endif
