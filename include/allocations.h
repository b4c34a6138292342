/* SPDX-License-Identifier: BSD-2-Clause */
/* What kernel and loader share about allocations. user/source/memory/source.c has the overview. */
#pragma once

#include "types.h"

/* Each watched process has a slot. */
#define WATCH_SLOT_COUNT 256
/* Forks are counted by the parent's pid, modulo this. */
#define FORK_COUNTER_COUNT 1024
#define PLACE_COUNT 256
#define UNKNOWN_FREES_COUNT 32
#define TRACKED_BLOCKS_MAX_COUNT 262144
#define NO_ARGUMENT 15

/* What a probed function or instruction does. */
enum allocation_role {
	ROLE_ALLOCATES, /* returns a block */
	ROLE_STORES, /* writes a block's address through its pointer argument, and returns 0 */
	ROLE_RESIZES, /* frees its pointer argument, and returns a block */
	ROLE_FREES,
	ROLE_HANDS_OUT, /* an instruction at which a register holds a new block of a pool */
	ROLE_COUNTS, /* allocates in a managed heap, where a block cannot be followed */
	/* The rest are the system calls' wrappers. */
	ROLE_MAPS,
	ROLE_REMAPS,
	ROLE_UNMAPS,
};

/* Probes come in three sets, which are placed and removed apart. */
enum probe_set {
	SET_BLOCKS,
	SET_MAPPINGS,
	SET_PACERS, /* those of a window's lead-in; see user/source/memory/pace.h */
	SET_COUNT,
};

INLINE enum probe_set set_of_role(__u8 role)
{
	return role >= ROLE_MAPS ? SET_MAPPINGS : role == ROLE_FREES ? SET_PACERS : SET_BLOCKS;
}

/* How the kernel gets a thread past a probe, which decides what that costs. */
enum trap_kind {
	TRAP_EMULATED,
	TRAP_STEPPED,
	TRAP_TRAMPOLINE,
	TRAP_KIND_COUNT,
};

/* All that a probe needs to know fits in its cookie. */
struct allocation_cookie {
	__u8 role : 4;
	__u8 trap : 2;
	__u8 is_return : 1;
	__u8 uses_trampoline : 1; /* of an entry probe: how the call's return will be seen */
	__u8 slot;
	__u8 origin : 7; /* the loader's number for the allocator */
	__u8 is_pacer : 1; /* it belongs to SET_PACERS, whatever its role */
	union {
		/* Arguments are numbered as in C's convention. The size is size times count. */
		struct {
			__u8 size_argument, count_argument, pointer_argument;
			__u8 pushed_words; /* how far the stack pointer has moved since the entry */
		};
		/* For ROLE_COUNTS. These are enum arch_register; the second may be REG_COUNT. */
		struct {
			__u8 size_register, class_register;
		};
		/* For ROLE_HANDS_OUT. A pool is aligned to its size, and holds the number of its
		 * size class in 32 bits. Class n has blocks of (n + 1) << step_bits bytes. */
		struct {
			__u8 block_register, pool_bits, class_at, step_bits;
		};
	};
	__u8 place; /* which of the slot's counters has its hits */
};

_Static_assert(sizeof(struct allocation_cookie) == 8, "shared layout");

INLINE __u64 allocation_cookie_pack(struct allocation_cookie cookie)
{
	__u64 bits;

	__builtin_memcpy(&bits, &cookie, sizeof(bits));
	return bits;
}

INLINE struct allocation_cookie allocation_cookie_unpack(__u64 bits)
{
	struct allocation_cookie cookie;

	__builtin_memcpy(&cookie, &bits, sizeof(bits));
	return cookie;
}

struct probe_counts {
	__u64 traps[TRAP_KIND_COUNT];
	__u64 program_ns;
};

struct watch_slot {
	/* The loader sets these. */
	__u8 records_blocks, records_mappings; /* otherwise their probes only look for frees */
	__u8 thins; /* not every allocation need be sent */
	__u8 wants_mark; /* the next probe is to send NEWS_MARK, and clear this */
	__u16 span; /* stamps each event */
	__u16 window; /* changes as a window opens or closes */
	__u64 unused[7]; /* keeps the counters off the cache line that every probe reads */

	struct probe_counts counts[SET_COUNT];
	/* The number of frees of blocks that were not in the table, and some recent addresses. */
	__u64 untracked_frees;
	__u64 unknown_frees[UNKNOWN_FREES_COUNT];
	__u32 last_tid; /* of a thread that has allocated */
	__u32 unused_too[5];
	__u32 place_hits[PLACE_COUNT]; /* roughly, for they are not counted atomically */
};

struct block_key {
	__u64 address;
	__u64 slot;
};

enum allocation_news {
	NEWS_ALLOCATED,
	NEWS_COUNTED, /* the address is that of the object's class, or 0 */
	NEWS_MAPPED,
	NEWS_REMAPPED, /* follows the NEWS_UNMAPPED of the old range */
	/* The rest have neither cells nor a stack. */
	NEWS_FREED,
	NEWS_UNMAPPED,
	NEWS_MARK, /* all that the window has recorded lies before this in the ring */
};

/* It takes the place of an event's key. The address is its depth, and the size its duration. */
struct allocation_key {
	__u8 news, slot, origin;
	__u8 weight_bits; /* it stands for 1 << weight_bits allocations */
	__u8 is_nested : 1; /* a mapping that an allocator has made within a probed call */
	__u8 is_private : 1; /* of a mapping */
	__u8 replaces; /* it has the address of a block that was older than the run */
	__u16 span;
};

_Static_assert(sizeof(struct allocation_key) == 8, "shared layout");
