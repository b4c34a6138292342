/* SPDX-License-Identifier: BSD-2-Clause */
/* Histogram buckets: exact below 32, then 16 to a power of two. Negative values mirror them. */
#pragma once

#include "types.h"

#define BUCKET_EXACT_BELOW 32
#define BUCKET_MAX 975
/* For an event without a value. */
#define BUCKET_NONE 0x7fff

/* BPF has no instruction for this, and each branch would multiply the verifier's work. */
INLINE __u64 log2_floor(__u64 value)
{
	__u64 result = 0;

#ifdef __bpf__
#pragma unroll
	for (__u64 bits = 32; bits; bits /= 2) {
		__u64 negated = -(value >> bits);

		asm volatile("" : "+r"(negated)); /* or clang turns it back into a branch */
		__u64 step = (negated >> 63) * bits;

		value >>= step;
		result += step;
	}
#else
	result = 63 - __builtin_clzll(value | 1);
#endif
	return result;
}

INLINE int bucket_of_magnitude(__u64 magnitude)
{
	if (magnitude < BUCKET_EXACT_BELOW)
		return (int)magnitude;
	__u64 shift = log2_floor(magnitude) - 4;

	return (int)(shift * 16 + (magnitude >> shift));
}
