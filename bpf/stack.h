/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Copies the pieces that stack_plan.h has listed into a ring record.
 *
 * Two limits of the kernel shape this. One absent page fails a whole read, so we copy a page at a
 * time, and an absent page becomes zeros. And the verifier lets us write into a reservation only
 * through windows of a constant size, each of which must lie wholly inside it. So we use a large
 * window while it fits, and a small one for the last few KiB, and the record ends in enough slack
 * for one small window. To copy 9,000 bytes, for example, takes two large windows and some four
 * small ones.
 */
#pragma once

#include "stack_plan.h"

/* No page is smaller, and every page size is a multiple of it. */
#define LARGE_WINDOW_BYTES 4096
#define SMALL_WINDOW_BYTES 256
#define PENDING_RETURNS_MAX_COUNT 64

struct stack_copy {
	struct bpf_dynptr record;
	struct workspace *space;
	subject_t subject;
};

/* A ring record is the event, its cells, the stack record, the kernel's frames, and the pieces. */
INLINE __u32 stack_record_offset(void)
{
	return sizeof(struct event) + settings.program.sent_bytes;
}

INLINE __u32 first_piece_offset(const struct stack_record *record)
{
	return stack_record_offset() + sizeof(*record) + record->kernel_frame_room * sizeof(__u64);
}

INLINE __u32 ring_record_bytes(const struct stack_record *record)
{
	__u32 size = first_piece_offset(record) + SMALL_WINDOW_BYTES;

	for (int i = 0; i < PIECE_KIND_COUNT; i++)
		size += record->pieces[i].size;
	return size;
}

INLINE void copy_through(struct stack_copy *copy, void *window, __u64 window_bytes)
{
	struct copy_progress *copying = &copy->space->copying;
	__u64 size = LARGE_WINDOW_BYTES - copying->address % LARGE_WINDOW_BYTES;

	if (size > copying->size)
		size = copying->size;
	barrier_var(size); /* or clang drops the bound that the verifier needs */
	if (size > window_bytes)
		size = window_bytes;
	if (peek(copy->subject, window, size, copying->address))
		copy->space->record.flags |= STACK_HAS_HOLES;
	copying->offset += size;
	copying->address += size;
	copying->size -= size;
}

/* Each round begins the next piece, or copies one window of the current one. */
static long advance_copy(__u32 round, struct stack_copy *copy)
{
	struct copy_progress *copying = &copy->space->copying;
	__u64 next = copying->next;

	if (!copying->size) {
		if (next >= PIECE_KIND_COUNT)
			return 1;
		copying->address = copy->space->record.pieces[next].address;
		copying->size = copy->space->record.pieces[next].size;
		copying->next++;
		return ends_loop(!copying->size);
	}
	void *window = bpf_dynptr_data(&copy->record, copying->offset, LARGE_WINDOW_BYTES);

	if (window) {
		copy_through(copy, window, LARGE_WINDOW_BYTES);
		return 0;
	}
	window = bpf_dynptr_data(&copy->record, copying->offset, SMALL_WINDOW_BYTES);
	if (!window)
		return 1;
	copy_through(copy, window, SMALL_WINDOW_BYTES);
	return 0;
}

/* Where in the ring record the word at an address was copied to; 0 if it was not. */
VERIFIED_ONCE int copied_offset(const struct stack_record *record, __u64 address)
{
	if (!record)
		return 0;
	__u32 offset = first_piece_offset(record);

	for (int i = 0; i < PIECE_KIND_COUNT; i++) {
		if (address - record->pieces[i].address < record->pieces[i].size)
			return offset + (address - record->pieces[i].address);
		offset += record->pieces[i].size;
	}
	return 0;
}

/* The slot in the copy that holds the word at an address, or NULL. */
INLINE __u64 *copied_word(struct stack_copy *copy, __u64 address)
{
	__u32 offset = copied_offset(&copy->space->record, address);

	return offset ? bpf_dynptr_data(&copy->record, offset, sizeof(__u64)) : NULL;
}

static long restore_caller(__u32 index, struct stack_copy *copy)
{
	struct return_instance *pending = (void *)copy->space->pending_return;

	if (!pending)
		return 1;
	__u32 place = index % RETURN_SLOT_COUNT;
	__u64 *slot = copied_word(copy, return_address_slot(BPF_CORE_READ(pending, stack), place));

	/* A stale copy of the address may come first, so the search goes on. */
	if (slot && is_same_return_address(*slot, copy->space->trampoline))
		*slot = BPF_CORE_READ(pending, orig_ret_vaddr);
	if (place == RETURN_SLOT_COUNT - 1)
		copy->space->pending_return = (__u64)BPF_CORE_READ(pending, next);
	return 0;
}

/* A return probe, ours or another tool's, has replaced a return address with that of the kernel's
 * trampoline. This puts the true addresses into the copy. */
INLINE void restore_callers(struct stack_copy *copy)
{
	struct task_struct *task = task_of(copy->subject);

	if (!bpf_core_field_exists(task->utask))
		return;
	copy->space->pending_return = (__u64)BPF_CORE_READ(task, utask, return_instances);
	if (!copy->space->pending_return)
		return;
	copy->space->trampoline = BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr);
	replace_link_register(copy->space->record.registers, copy->space->trampoline,
			      BPF_CORE_READ(task, utask, return_instances, orig_ret_vaddr));
	bpf_loop(PENDING_RETURNS_MAX_COUNT * RETURN_SLOT_COUNT, restore_caller, copy, 0);
}

/* Fills a reservation of that size with the pieces. */
INLINE void copy_pieces(struct stack_copy *copy, __u32 size)
{
	struct workspace *space = copy->space;

	space->copying = (struct copy_progress){ .offset = first_piece_offset(&space->record) };
	bpf_loop(size / SMALL_WINDOW_BYTES + 3 * PIECE_KIND_COUNT, advance_copy, copy, 0);
	restore_callers(copy);
	if (!space->plan.task_pc)
		return;
	__u64 *slot = copied_word(copy, space->plan.spans[PIECE_TASK].sp - sizeof(__u64));

	if (slot)
		*slot = space->plan.task_pc;
	if (ARCH_CALL_PUSH_BYTES || !space->plan.task_link)
		return;
	slot = copied_word(copy, space->plan.spans[PIECE_TASK].sp - 2 * sizeof(__u64));
	if (slot)
		*slot = space->plan.task_link;
}
