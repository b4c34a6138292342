/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What a reader is written with. A reader defines two functions, and list.h names them:
 *
 *	int start(struct workspace *space, struct reader *reader, subject_t subject)
 *	int read_frame(struct workspace *space, struct reader *reader, subject_t subject)
 *
 * start() runs once for each event. It may amend space->plan, and it sets chunk.walk.next to the
 * thread's innermost frame, if there is one. read_frame() then runs for as long as that is not 0.
 * It fills next_frame(), steps walk.next to the caller, and returns an enum frame_result.
 *
 * Readers use only the workspace, peek() and bpf_loop(), so they also compile as ordinary C:
 * tests/unit/runtime/fake_thread.h supplies those from memory that a test has laid out.
 *
 * Linux 6.1 verifies a global function even if nothing calls it. So each VERIFIED_ONCE function
 * returns at once unless has_reader(), and an absent runtime costs the verifier nothing.
 */
#pragma once

#ifdef __bpf__
#include "script.h"
#include "subject.h"

INLINE bool has_reader(unsigned int kind)
{
	return settings.readers >> kind & 1;
}

/* Some verifiers go round a loop once for each value of its state that they know. */
INLINE __u64 unknown_zero(void)
{
	return control.zero;
}

/* The keys that the loader has been sent. It empties this when it forgets them. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, SCRIPT_CODES_MAX_COUNT);
	__type(key, __u64);
	__type(value, __u8);
} known_codes SEC(".maps");

/* A reader that makes its own keys need not describe a function for which this is true. */
INLINE bool is_code_known(__u64 key)
{
	return bpf_map_lookup_elem(&known_codes, &key);
}
#endif

#include "workspace.h"

/* The verifier must know the size of a structure that a VERIFIED_ONCE function takes by pointer.
 * clang 14 can leave that out of the BTF, unless a variable has the type too. */
#define KEEP_TYPE(name) static const volatile struct name name##_type __attribute__((used))

/* No process maps its first page, so a smaller number is no pointer. */
#define LOWEST_ADDRESS 4096

enum frame_result {
	READ_NOTHING, /* the frame is not to be shown */
	READ_FRAME, /* next_frame() is all there is to send */
	READ_CODE, /* space->code describes its function too, from which the frame gets its key */
};

/* For a reader that only finds stacks. */
INLINE int reads_no_frames(struct workspace *space, struct reader *reader, subject_t subject)
{
	return READ_NOTHING;
}

INLINE __u32 peek_u32(subject_t subject, __u64 address)
{
	__u32 value = 0;

	peek(subject, &value, sizeof(value), address);
	return value;
}

/* A read costs far more than its bytes, so this reads a structure up to its member at last_at.
 * block_word() and block_u32() then give its members. */
INLINE void peek_block(struct workspace *space, subject_t subject, __u64 address, __u32 last_at)
{
	peek(subject, space->block, (last_at & (WORKSPACE_BLOCK_BYTES - 1)) + 8, address);
}

INLINE __u64 block_word(const struct workspace *space, __u32 at)
{
	return *(const __u64 *)(space->block + (at & (WORKSPACE_BLOCK_BYTES - 8)));
}

INLINE __u32 block_u32(const struct workspace *space, __u32 at)
{
	return *(const __u32 *)(space->block + (at & (WORKSPACE_BLOCK_BYTES - 4)));
}

/* Mixes a word into a hash. A key starts from reader->seed, and has its lowest bit set. */
INLINE __u64 stir(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}

/* A part that is longer than max_size is left out. */
INLINE void set_part(struct code_span *part, __u64 address, __u64 size, __u64 max_size)
{
	*part = (struct code_span){ address, size <= max_size ? size : 0, 0 };
}

/* The frame that a reader fills. It starts as zeros. */
INLINE struct script_frame *next_frame(struct workspace *space)
{
	return &space->chunk.frames[space->chunk.count % SCRIPT_CHUNK_FRAMES];
}

/* The innermost frame may be half built, or half gone. Any other that is unsound leaves a gap. */
INLINE enum frame_result skip_unsound_frame(struct workspace *space)
{
	if (space->chunk.count || space->chunk.walk.chunk_index)
		space->chunk.walk.flags |= SCRIPT_HAS_GAP;
	return READ_NOTHING;
}
