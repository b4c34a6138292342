/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the readers of all interpreters share: giving a frame's code its key, and sending it once.
 */
#pragma once

#include "reader.h"
#include "script.h"
#include "stack.h"

/* The keys that the loader has been sent. It empties this when it forgets them. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, SCRIPT_CODES_MAX_COUNT);
	__type(key, __u64);
	__type(value, __u8);
} known_codes SEC(".maps");

/* What a reader has made of a frame. */
enum frame_reading {
	READ_NOTHING,
	READ_MARK, /* it has no code */
	READ_CODE, /* which the sketch describes */
};

INLINE __u32 peek_u32(subject_t subject, __u64 address)
{
	__u32 value = 0;

	peek(subject, &value, sizeof(value), address);
	return value;
}

/* A read costs far more than its bytes, so we take a structure's members in one, up to the last. */
INLINE void peek_block(struct script_chunk *chunk, subject_t subject, __u64 address, __u32 last_at)
{
	peek(subject, chunk->block, (last_at & (SCRIPT_BLOCK_BYTES - 1)) + 8, address);
}

INLINE __u64 block_word(const struct script_chunk *chunk, __u32 at)
{
	return *(const __u64 *)(chunk->block + (at & (SCRIPT_BLOCK_BYTES - 8)));
}

INLINE __u32 block_u32(const struct script_chunk *chunk, __u32 at)
{
	return *(const __u32 *)(chunk->block + (at & (SCRIPT_BLOCK_BYTES - 4)));
}

INLINE __u64 stir(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}

INLINE void set_part(struct code_span *part, __u64 address, __u64 size, __u64 max_size)
{
	*part = (struct code_span){ address, size <= max_size ? size : 0, 0 };
}

/* What a loop's callback needs. All else is in the chunk, where the verifier does not follow it. */
struct code_work {
	struct script_chunk *chunk;
	subject_t subject;
	struct bpf_dynptr *record;
};

/* Reads up to a buffer's worth into the chunk, and returns whether it could. */
INLINE bool fetch_words(const struct code_work *work, __u64 address, __u64 size)
{
	barrier_var(size); /* or clang drops the bound that the verifier needs */
	return size <= sizeof(work->chunk->words) &&
	       !peek(work->subject, work->chunk->words, size, address);
}

/* Paths differ at their ends, and tables at their starts. */
static long hash_part(__u32 index, struct code_work *work)
{
	struct script_chunk *chunk = work->chunk;
	__u64 at = index;

	barrier_var(at);
	if (at >= PART_COUNT)
		return 1;
	const struct code_span *part = &chunk->sketch.parts[at];
	__u64 size = part->size, address = part->address, hash = stir(chunk->sketch.key, size);

	if (!size)
		return 0;
	if (size > sizeof(chunk->words)) {
		address += at < PART_LINES ? size - sizeof(chunk->words) : 0;
		size = sizeof(chunk->words);
	}
	__builtin_memset(chunk->words, 0, sizeof(chunk->words));
	/* What is on an absent page does not change, so its address will do. */
	if (!fetch_words(work, address, size))
		chunk->words[0] = address ^ (__u64)chunk->event.pid << 40;
#pragma unroll
	for (int i = 0; i < SCRIPT_HASHED_WORDS; i++)
		hash = stir(hash, chunk->words[i]);
	chunk->sketch.key = hash;
	return 0;
}

static long copy_code(__u32 round, struct code_work *work)
{
	struct script_chunk *chunk = work->chunk;
	__u64 index = chunk->copying.part;

	if (index >= PART_COUNT)
		return 1;
	const struct code_span *part = &chunk->sketch.parts[index];
	__u64 size = part->size - chunk->copying.done;

	if (size > sizeof(chunk->words))
		size = sizeof(chunk->words);
	if (!fetch_words(work, part->address + chunk->copying.done, size))
		chunk->sketch.unread |= 1 << index;
	bpf_dynptr_write(work->record, chunk->copying.offset, chunk->words, sizeof(chunk->words),
			 0);
	chunk->copying.offset += size;
	chunk->copying.done += size;
	if (chunk->copying.done == part->size) {
		chunk->copying.part++;
		chunk->copying.done = 0;
	}
	return 0;
}

INLINE void send_code(struct script_chunk *chunk, subject_t subject)
{
	struct code_sketch *sketch = &chunk->sketch;
	__u32 size = sizeof(struct event) + sizeof(*sketch) + sizeof(chunk->words);
	struct bpf_dynptr record;

	for (int i = 0; i < PART_COUNT; i++)
		size += sketch->parts[i].size;
	if (bpf_ringbuf_reserve_dynptr(&events, size, 0, &record)) {
		bpf_ringbuf_discard_dynptr(&record, BPF_RB_NO_WAKEUP);
		return;
	}
	chunk->copying = (struct code_copying){ .offset = sizeof(struct event) + sizeof(*sketch) };
	bpf_loop(size / sizeof(chunk->words) + PART_COUNT, copy_code,
		 &(struct code_work){ chunk, subject, &record }, 0);
	chunk->event.flags = EVENT_SCRIPT_CODE;
	bpf_dynptr_write(&record, 0, &chunk->event, sizeof(chunk->event), 0);
	bpf_dynptr_write(&record, sizeof(chunk->event), sketch, sizeof(*sketch), 0);
	chunk->event.flags = EVENT_SCRIPT_FRAMES;
	/* What we could not read, the loader can, for as long as the process lives. */
	bpf_ringbuf_submit_dynptr(&record, sketch->unread ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
	bpf_map_update_elem(&known_codes, &(__u64){ sketch->key }, &(__u8){ 0 }, BPF_ANY);
}

/* Sets the key of the chunk's sketch, and sees to it that the loader knows that key. */
VERIFIED_ONCE int publish_code(struct script_chunk *chunk, __u64 seed, subject_t subject)
{
	if (!chunk)
		return 0;
	chunk->sketch.key = stir(seed, (__u64)chunk->sketch.first_line << 16 | chunk->sketch.flags);
	bpf_loop(PART_COUNT, hash_part, &(struct code_work){ chunk, subject, NULL }, 0);
	__u64 key = chunk->sketch.key |= 1;

	if (!bpf_map_lookup_elem(&known_codes, &key))
		send_code(chunk, subject);
	return 0;
}

/* The frame that a reader fills. */
INLINE struct script_frame *next_frame(struct script_chunk *chunk)
{
	return &chunk->frames[chunk->count % SCRIPT_CHUNK_FRAMES];
}

/* The innermost frame can be on its way in or out. Any other leaves a gap. */
INLINE enum frame_reading skip_unsound_frame(struct script_chunk *chunk)
{
	if (chunk->count || chunk->walk.chunk_index)
		chunk->walk.flags |= SCRIPT_HAS_GAP;
	return READ_NOTHING;
}
