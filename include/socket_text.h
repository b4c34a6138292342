/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Spells socket addresses as 127.0.0.1:80, [::1]:80, /run/app.sock or @abstract. BPF programs need
 * this so that expressions can compare `peer`, and the kernel's own formats cannot shorten an IPv6
 * address for them.
 */
#pragma once

#include "types.h"

#ifdef __bpf__
/* The verifier walks a global function once, and not once for each call. */
#define TEXT_FUNCTION __attribute__((noinline)) int
#else
#define TEXT_FUNCTION static inline int
#endif

#define FAMILY_UNIX 1
#define FAMILY_INET 2
#define FAMILY_INET6 10
#define UNIX_PATH_BYTES 108
#define SMALL_TEXT_BYTES 256
#define IPV6_GROUPS 8

/* It is always terminated. Its length is volatile, which keeps the verifier from tracking it. */
struct small_text {
	volatile __u64 length;
	char bytes[SMALL_TEXT_BYTES + 8];
};

/* A struct sockaddr of any of those families, and its size. */
struct socket_address {
	__u16 family;
	union {
		struct {
			__u8 port[2];
			__u8 ipv4[4];
			__u8 ipv6[2 * IPV6_GROUPS];
		};
		char path[UNIX_PATH_BYTES];
	};
	__u16 size;
};

INLINE void text_clear(struct small_text *text)
{
	text->length = 0;
	text->bytes[0] = '\0';
}

INLINE void text_put(struct small_text *text, char character)
{
	__u64 at = text->length % SMALL_TEXT_BYTES;

	text->bytes[at] = character;
	text->bytes[at + 1] = '\0';
	text->length = at + 1;
}

#define text_put_literal(text, literal)                                          \
	do {                                                                     \
		__u64 at_ = (text)->length % (SMALL_TEXT_BYTES / 2);             \
		__builtin_memcpy((text)->bytes + at_, literal, sizeof(literal)); \
		(text)->length = at_ + sizeof(literal) - 1;                      \
	} while (0)

TEXT_FUNCTION text_put_number(struct small_text *text, __u64 number, __u64 base)
{
	__u64 unit = 1;

	if (!text)
		return 0;
	for (int i = 0; i < 19 && number / unit >= base; i++)
		unit *= base;
	for (int i = 0; i < 20 && unit; i++, unit /= base) {
		__u64 digit = number / unit % base;

		text_put(text, (char)('0' + digit + (digit + 6) / 16 * ('a' - '9' - 1)));
	}
	return 0;
}

INLINE __u32 ipv6_group(const __u8 *bytes, __u64 index)
{
	return bytes[2 * index] << 8 | bytes[2 * index + 1];
}

INLINE void text_put_ipv4(struct small_text *text, const __u8 *bytes)
{
	for (int i = 0; i < 4; i++) {
		if (i)
			text_put(text, '.');
		text_put_number(text, bytes[i], 10);
	}
}

/* A bit for each group that is 0. It has no branch, for the verifier would try all 256 ways. */
INLINE __u32 ipv6_zeros(const __u8 *bytes)
{
	__u32 zeros = 0;

	for (int i = 0; i < IPV6_GROUPS; i++)
		zeros |= (ipv6_group(bytes, i) - 1) >> 31 << i;
	return zeros;
}

/* As RFC 5952 has it, "::" stands for the first of the longest runs of two or more zeros. */
INLINE void text_put_ipv6(struct small_text *text, const __u8 *bytes, __u32 zeros)
{
	__u32 starts = 0, run = 1;

	for (int i = 1; i < IPV6_GROUPS && (zeros &= zeros >> 1); i++) {
		starts = zeros;
		run = 2 * run + 1;
	}
	__u32 first = starts & -starts, skipped = first * run;

	text_put(text, '[');
	for (int i = 0; i < IPV6_GROUPS; i++) {
		if (first >> i & 1)
			text_put_literal(text, "::");
		if (skipped >> i & 1)
			continue;
		if (i && !(skipped >> (i - 1) & 1))
			text_put(text, ':');
		text_put_number(text, ipv6_group(bytes, i), 16);
	}
	text_put(text, ']');
}

/* Returns false, and writes nothing, for another family or an address that is too short. */
TEXT_FUNCTION text_put_address(struct small_text *text, const struct socket_address *address)
{
	if (!text || !address)
		return false;
	if (address->family == FAMILY_UNIX) {
		for (int i = 0; i < UNIX_PATH_BYTES && i + sizeof(address->family) < address->size;
		     i++) {
			if (!address->path[i] && address->path[0])
				break;
			text_put(text, (char)(address->path[i] ?: '@'));
		}
		return address->size > sizeof(address->family);
	}
	if (address->family == FAMILY_INET && address->size >= 8) {
		text_put_ipv4(text, address->ipv4);
	} else if (address->family == FAMILY_INET6 && address->size >= 24) {
		__u32 zeros = ipv6_zeros(address->ipv6);

		/* An IPv4 client of a socket that takes both is shown as itself. */
		if ((zeros & 0x1f) == 0x1f && ipv6_group(address->ipv6, 5) == 0xffff)
			text_put_ipv4(text, address->ipv6 + 12);
		else
			text_put_ipv6(text, address->ipv6, zeros);
	} else {
		return false;
	}
	text_put(text, ':');
	text_put_number(text, address->port[0] << 8 | address->port[1], 10);
	return true;
}
