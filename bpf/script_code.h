/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the readers of all interpreters share: giving a frame's code its key, and sending it once.
 */
#pragma once

#include "interpreter.h"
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

INLINE __u32 peek_u32(subject_t subject, __u64 address)
{
	__u32 value = 0;

	peek(subject, &value, sizeof(value), address);
	return value;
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

/* Paths differ at their ends, and tables at their starts. */
VERIFIED_ONCE int hash_part(struct script_chunk *chunk, __u64 index, subject_t subject)
{
	if (!chunk || index >= PART_COUNT)
		return 0;
	const struct code_span *part = &chunk->sketch.parts[index];
	__u64 size = part->size, address = part->address, hash = stir(chunk->sketch.key, size);

	if (size > sizeof(chunk->words)) {
		address += index < PART_LINES ? size - sizeof(chunk->words) : 0;
		size = sizeof(chunk->words);
	}
	__builtin_memset(chunk->words, 0, sizeof(chunk->words));
	barrier_var(size);
	/* What is on an absent page does not change, so its address will do. */
	if (size && size <= sizeof(chunk->words) && peek(subject, chunk->words, size, address))
		hash = stir(hash, address ^ (__u64)task_of(subject)->tgid << 40);
#pragma unroll
	for (int i = 0; i < SCRIPT_HASHED_WORDS; i++)
		hash = stir(hash, chunk->words[i]);
	chunk->sketch.key = hash;
	return 0;
}

VERIFIED_ONCE int send_code(struct script_chunk *chunk, subject_t subject)
{
	if (!chunk)
		return 0;
	struct stack_copy copy = { .subject = subject,
				   .offset = sizeof(struct event) + sizeof(struct code_sketch) +
					     control.zero };
	struct code_sketch *sketch = &chunk->sketch;
	__u32 size = copy.offset + SMALL_WINDOW_BYTES;
	__u64 key = sketch->key;

	for (int i = 0; i < PART_COUNT; i++)
		size += sketch->parts[i].size;
	if (bpf_ringbuf_reserve_dynptr(&events, size, 0, &copy.record)) {
		bpf_ringbuf_discard_dynptr(&copy.record, BPF_RB_NO_WAKEUP);
		return 0;
	}
	for (int i = 0; i < PART_COUNT; i++) {
		copy.rest =
			(struct stack_extent){ sketch->parts[i].address, sketch->parts[i].size };
		copy.has_holes = control.zero;
		bpf_loop(copy.rest.size / SMALL_WINDOW_BYTES + 3, copy_page, &copy, 0);
		/* A failed read gives a small negative number. */
		sketch->unread |= (copy.has_holes >> 63) << i;
	}
	chunk->event.flags = EVENT_SCRIPT_CODE;
	bpf_dynptr_write(&copy.record, 0, &chunk->event, sizeof(chunk->event), 0);
	bpf_dynptr_write(&copy.record, sizeof(chunk->event), sketch, sizeof(*sketch), 0);
	chunk->event.flags = EVENT_SCRIPT_FRAMES;
	/* What we could not read, the loader can, for as long as the process lives. */
	bpf_ringbuf_submit_dynptr(&copy.record,
				  sketch->unread ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
	bpf_map_update_elem(&known_codes, &key, &(__u8){ 0 }, BPF_ANY);
	return 0;
}

/* Sets the key of the chunk's sketch, and sees to it that the loader knows that key. */
VERIFIED_ONCE int publish_code(struct script_chunk *chunk, __u64 seed, subject_t subject)
{
	if (!chunk)
		return 0;
	chunk->sketch.key = stir(seed, (__u64)chunk->sketch.first_line << 16 | chunk->sketch.flags);
	for (int i = 0; i < PART_COUNT; i++)
		hash_part(chunk, i, subject);
	__u64 key = chunk->sketch.key |= 1;

	if (!bpf_map_lookup_elem(&known_codes, &key))
		send_code(chunk, subject);
	return 0;
}

/* The frame that a reader fills. It counts once the reader returns true. */
INLINE struct script_frame *next_frame(struct script_chunk *chunk)
{
	return &chunk->frames[chunk->count % SCRIPT_CHUNK_FRAMES];
}
