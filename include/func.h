/* SPDX-License-Identifier: BSD-2-Clause */
/* What kernel and loader share about function probes. */
#pragma once

#include "arch.h"

#define FUNC_MAX_NAMES 32768
/* For probes that belong to no function. */
#define FUNC_NO_NAME (FUNC_MAX_NAMES - 1)
#define FUNC_MAX_CONVENTIONS 4

enum func_flag {
	FUNC_ENTRY = 1,
	FUNC_TRAMPOLINE = 2, /* its return is seen by the kernel's return probe */
	FUNC_TAIL_JUMP = 4, /* this exit is a jump to code that has no probes */
	FUNC_LOOPS = 8, /* the function can jump back to its entry probe within one call */
	FUNC_IN_CALLER = 32, /* a caller probe: it ends calls that left by a tail jump */
	FUNC_STARTS_SPAN = 64, /* these two are for entry probes, with --until */
	FUNC_ENDS_SPAN = 128,
};

/* All that a probe needs to know fits in its cookie. */
struct func_cookie {
	__u16 name;
	__u8 flags;
	__u8 generation; /* how often the job's probes have been replaced */
	__u8 convention; /* as runtime_convention() numbers them */
	__u8 distance; /* from the function's start to an entry probe */
	__u16 pushed_bytes; /* how far the stack pointer has moved by then */
};

_Static_assert(sizeof(struct func_cookie) == 8, "shared layout");

INLINE __u64 func_cookie_pack(struct func_cookie cookie)
{
	__u64 bits;

	__builtin_memcpy(&bits, &cookie, sizeof(bits));
	return bits;
}

INLINE struct func_cookie func_cookie_unpack(__u64 bits)
{
	struct func_cookie cookie;

	__builtin_memcpy(&cookie, &bits, sizeof(bits));
	return cookie;
}

/* For one function. The difference is the number of calls that never returned. */
struct func_counter {
	__u64 entered, left;
};

/* A call in progress. The cells that its entry computed follow. */
struct func_call {
	__u64 start_ns;
	__u64 function, return_address;
	__u64 name;
};

_Static_assert(sizeof(struct func_call) == 32, "shared layout");
