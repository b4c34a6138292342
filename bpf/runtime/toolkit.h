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
 * The target waits while they run, and nearly all of that time goes to reads. Reading a word costs
 * half as much as reading a page. So read a structure at once (peek_block), read neighbouring
 * frames together (cover), and describe only new functions (is_code_known, recall_code).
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

INLINE bool has_any_reader(void)
{
	return settings.readers;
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

/* They hold only keys that are known, so the loader empties this along with known_codes. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, CODE_MEMO_SETS);
	__type(key, __u32);
	__type(value, struct code_memo_set);
} code_memos SEC(".maps");

INLINE struct code_memo_set *memo_set_of(__u64 fingerprint)
{
	return bpf_map_lookup_elem(&code_memos, &(__u32){ (fingerprint >> 1) % CODE_MEMO_SETS });
}
#endif

#include "workspace.h"

/* The verifier must know the size of a structure that a VERIFIED_ONCE function takes by pointer.
 * clang 14 can leave that out of the BTF, unless a variable has the type too. */
#define KEEP_TYPE(name) static const volatile struct name name##_type __attribute__((used))

/* No process maps its first page, so a smaller number is no pointer. */
#define LOWEST_ADDRESS 4096

/* No page is smaller. One that is absent fails a whole read, so we read ahead only within one. */
#define SMALLEST_PAGE_BYTES 4096
#define HASHED_MAX_BYTES 128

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

/*
 * A read costs far more than its bytes, so this reads a structure up to its member at last_at.
 * block_word() and block_u32() then give its members. It ends with the word that holds that member,
 * because the structure may end there too, just before a page that is absent.
 */
INLINE void peek_block(struct workspace *space, subject_t subject, __u64 address, __u32 last_at)
{
	peek(subject, space->block, (last_at & (WORKSPACE_BLOCK_BYTES - 8)) + 8, address);
}

INLINE __u64 block_word(const struct workspace *space, __u32 at)
{
	return *(const __u64 *)(space->block + (at & (WORKSPACE_BLOCK_BYTES - 8)));
}

INLINE __u32 block_u32(const struct workspace *space, __u32 at)
{
	return *(const __u32 *)(space->block + (at & (WORKSPACE_BLOCK_BYTES - 4)));
}

enum direction {
	DOWNWARD,
	UPWARD,
};

/* Frames that are closer than this are taken to lie in one array or stack. */
#define NEIGHBOUR_MAX_BYTES (WINDOW_BYTES < 2048 ? WINDOW_BYTES / 2 : 1024)
/* What a reader may ask of one frame. */
#define FRAME_MAX_BYTES 256

INLINE bool window_holds(const struct window *window, __u64 address, __u64 size)
{
	return address - window->start < window->size &&
	       address - window->start + size <= window->size;
}

/*
 * Makes a window hold some bytes, and returns whether they could be read. If they lie next to what
 * it held before, it reads on in that direction, for the frames that follow.
 */
INLINE bool cover(struct window *window, subject_t subject, __u64 address, __u64 size,
		  enum direction direction)
{
	if (window_holds(window, address, size))
		return true;
	__u64 edge = window->start + (direction == UPWARD ? window->size : 0);

	if (window->size && address - edge + NEIGHBOUR_MAX_BYTES < 2 * NEIGHBOUR_MAX_BYTES) {
		__u64 more =
			(direction == UPWARD ? -(address + size) : address) % SMALLEST_PAGE_BYTES;

		more = more < WINDOW_BYTES - size ? more : WINDOW_BYTES - size;
		address -= direction == UPWARD ? 0 : more;
		size += more;
	}
	barrier_var(size); /* or clang drops the bound that the verifier needs */
	bool is_read = size <= WINDOW_BYTES && !peek(subject, window->bytes, size, address);

	window->start = address;
	window->size = is_read ? size : 0;
	return is_read;
}

/* These take the target's address of something that the window holds. */
INLINE __u64 window_word(const struct window *window, __u64 address)
{
	return *(const __u64 *)(window->bytes + ((address - window->start) & (WINDOW_BYTES - 8)));
}

/* As peek(), for a few words and through a window. Returns whether they could be read. */
INLINE bool copy_covered(struct window *window, subject_t subject, __u64 *words, int count,
			 __u64 address, enum direction direction)
{
	bool is_read = address % 8 == 0 && cover(window, subject, address, 8ULL * count, direction);

	for (int i = 0; i < count; i++)
		words[i] = is_read ? window_word(window, address + 8ULL * i) : 0;
	return is_read;
}

INLINE __u32 window_u32(const struct window *window, __u64 address)
{
	return *(const __u32 *)(window->bytes + ((address - window->start) & (WINDOW_BYTES - 4)));
}

INLINE __u8 window_u8(const struct window *window, __u64 address)
{
	return window->bytes[(address - window->start) & (WINDOW_BYTES - 1)];
}

/* Mixes a word into a hash. A key starts from reader->seed, and has its lowest bit set. */
INLINE __u64 stir(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}

/* Starts a hash. stir(first, second) would not do, for it depends only on first ^ second. */
INLINE __u64 stir_two(__u64 first, __u64 second)
{
	return stir(stir(0, first), second);
}

/* Mixes some bytes of the block into a hash. It overwrites the 8 bytes that follow them. */
INLINE __u64 stir_block(struct workspace *space, __u64 hash, __u64 at, __u64 size)
{
	__u64 end = at + size;

	barrier_var(end); /* or clang drops the bound that the verifier needs */
	if (end > WORKSPACE_BLOCK_BYTES)
		return hash;
	__builtin_memset((__u64 *)(space->block + end), 0, sizeof(__u64));
	for (__u32 done = 0; done < HASHED_MAX_BYTES && done < size; done += sizeof(__u64))
		hash = stir(hash, block_word(space, at + done));
	return hash;
}

/*
 * Mixes one part of space->code into its key: of a long part, the end if it is a name or a path,
 * and the start if it is a table. It reads into the block, unless those bytes are among the first
 * held_bytes there, which are from held_address.
 */
VERIFIED_ONCE int stir_part(struct workspace *space, __u64 index, __u64 held_address,
			    __u64 held_bytes, subject_t subject)
{
	barrier_var(index);
	if (!has_any_reader() || !space || index >= PART_COUNT)
		return 0;
	const struct code_span *part = &space->code.parts[index];
	__u64 size = part->size, address = part->address;
	__u64 hash = stir(space->code.key, size << 3 | part->unit);

	if (size > HASHED_MAX_BYTES) {
		address += index < PART_LINES ? size - HASHED_MAX_BYTES : 0;
		size = HASHED_MAX_BYTES;
	}
	__u64 at = address - held_address;

	barrier_var(size);
	if (size && size <= HASHED_MAX_BYTES &&
	    (at % 8 || at > held_bytes || at + size > held_bytes)) {
		at = unknown_zero();
		/* What is on an absent page does not change, so its address will do. */
		if (peek(subject, space->block, size, address))
			hash = stir(hash, address ^ (__u64)space->chunk.event.pid << 40);
	}
	space->code.key = stir_block(space, hash, at, size);
	return 0;
}

/* Gives space->code a hash of its contents as its key, unless the reader has made one. */
INLINE void complete_key(struct workspace *space, __u64 seed, subject_t subject)
{
	if (!space->code.key) {
		space->code.key =
			stir(seed, (__u64)space->code.first_line << 16 | space->code.flags);
		for (int i = 0; i < PART_COUNT; i++)
			stir_part(space, i, 0, 0, subject);
	}
	space->code.key |= 1;
}

/* For hashes of addresses. A fork starts with its parent's, and then fills them with other code. */
INLINE __u64 process_seed(const struct workspace *space, const struct reader *reader)
{
	return stir(reader->seed, reader->id << 32 | space->chunk.event.pid);
}

/* A memo lapses after some seconds, each at its own time. That bounds the life of a name that has
 * changed in a way that no fingerprint shows. */
#define MEMO_LIFE_BITS 33

INLINE __u64 memo_check(const struct workspace *space)
{
	const struct code_memo *memo = &space->memo;
	__u64 age = (space->chunk.event.time_ns + (space->fingerprint >> 16)) >> MEMO_LIFE_BITS;

	return stir(stir(stir(space->fingerprint + age, memo->key), memo->own[0]), memo->own[1]);
}

/*
 * Fills space->memo, if a function with this fingerprint has one. If not, a reader that goes on to
 * fill memo.own and return READ_CODE makes one, unless it clears space->fingerprint.
 */
INLINE bool recall_code(struct workspace *space, const struct reader *reader, __u64 fingerprint)
{
	space->fingerprint = stir(process_seed(space, reader), fingerprint) | 1;
	const struct code_memo_set *set = memo_set_of(space->fingerprint);

	for (int i = 0; set && i < 2; i++) {
		space->memo = set->memos[i];
		if (space->memo.check == memo_check(space))
			return true;
	}
	return false;
}

/* Stores a memo, once the loader knows space->code. Its place in the set is chosen at random, so
 * that two functions which share a set do not keep evicting each other. */
INLINE void memorise_code(struct workspace *space, __u32 random)
{
	struct code_memo_set *set = space->fingerprint ? memo_set_of(space->fingerprint) : NULL;

	if (!set)
		return;
	space->memo.key = space->code.key;
	space->memo.check = memo_check(space);
	set->memos[random & 1] = space->memo;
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
