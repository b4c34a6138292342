/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Gives a script's function its key, and sends its names and lines the first time that is seen. */
#pragma once

#include "runtime/toolkit.h"

/* What a loop's callback needs. */
struct code_work {
	struct workspace *space;
	subject_t subject;
	struct bpf_dynptr *record;
};

/* Reads into space->words, and returns whether it could. */
INLINE bool fetch_words(const struct code_work *work, __u64 address, __u64 size)
{
	barrier_var(size); /* or clang drops the bound that the verifier needs */
	return size <= sizeof(work->space->words) &&
	       !peek(work->subject, work->space->words, size, address);
}

static long copy_code(__u32 round, struct code_work *work)
{
	struct workspace *space = work->space;
	struct copy_progress *copying = &space->copying;
	__u64 next = copying->next, size = copying->size;

	if (!size) {
		if (next >= PART_COUNT)
			return 1;
		copying->address = space->code.parts[next].address;
		copying->size = space->code.parts[next].size;
		copying->next++;
		return 0;
	}
	if (size > sizeof(space->words))
		size = sizeof(space->words);
	if (!fetch_words(work, copying->address, size))
		space->code.unread |= 1 << ((next - 1) & 7);
	bpf_dynptr_write(work->record, copying->offset, space->words, sizeof(space->words), 0);
	copying->offset += size;
	copying->address += size;
	copying->size -= size;
	return 0;
}

/* Returns false if the ring is full. */
INLINE bool send_code(struct workspace *space, subject_t subject)
{
	struct code_description *code = &space->code;
	struct event *event = &space->chunk.event;
	__u32 size = sizeof(*event) + sizeof(*code) + sizeof(space->words);
	struct bpf_dynptr record;

	for (int i = 0; i < PART_COUNT; i++)
		size += code->parts[i].size;
	if (bpf_ringbuf_reserve_dynptr(&events, size, 0, &record)) {
		bpf_ringbuf_discard_dynptr(&record, BPF_RB_NO_WAKEUP);
		return false;
	}
	space->copying = (struct copy_progress){ .offset = sizeof(*event) + sizeof(*code) };
	bpf_loop(size / sizeof(space->words) + 2 * PART_COUNT, copy_code,
		 &(struct code_work){ space, subject, &record }, 0);
	event->flags = EVENT_SCRIPT_CODE;
	bpf_dynptr_write(&record, 0, event, sizeof(*event), 0);
	bpf_dynptr_write(&record, sizeof(*event), code, sizeof(*code), 0);
	event->flags = EVENT_SCRIPT_FRAMES;
	/*
	 * The loader can read what we could not, but only while the process lives, so we wake it.
	 */
	bpf_ringbuf_submit_dynptr(&record, code->unread ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
	bpf_map_update_elem(&known_codes, &(__u64){ code->key }, &(__u8){ 0 }, BPF_ANY);
	return true;
}

/* Sets the key of space->code, and makes sure that the loader knows what that key stands for. */
VERIFIED_ONCE int publish_code(struct workspace *space, __u64 seed, subject_t subject)
{
	if (!settings.readers || !space)
		return 0;
	complete_key(space, seed, subject);
	if (is_code_known(space->code.key) || send_code(space, subject))
		memorise_code(space, space->fingerprint ? bpf_get_prandom_u32() : 0);
	return 0;
}
