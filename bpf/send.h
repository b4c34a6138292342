/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Sends an event through the ring. When the ring is full it is counted, and the target runs on. */
#pragma once

#include "evaluate.h"
#include "overhead.h"
#include "readers.h"
#include "stack.h"

/* Whether the event happened in the kernel, and so has frames there. */
INLINE bool source_is_in_kernel(const struct source_context *source);
/* Each source adds what only it knows to a stack that has been copied. False withdraws it. */
INLINE bool source_finish_stack(const struct source_context *source, struct stack_copy *copy,
				struct stack_record *stack);

/* The loader comes by on a timer; it is woken only when the ring begins to fill. */
INLINE __u64 wake_flag(__u32 size)
{
	__u64 waiting = bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA);

	return waiting + size >= settings.wake_bytes &&
			       waiting < settings.wake_bytes + 4ULL * size ?
		       BPF_RB_FORCE_WAKEUP :
		       BPF_RB_NO_WAKEUP;
}

/* The ring had no room for a record of this size. It puts a header of 8 bytes before each. */
INLINE void count_unsent(__u32 size)
{
	if (size + 8 >= bpf_ringbuf_query(&events, BPF_RB_RING_SIZE))
		count_lost(LOSS_STACK_TOO_LARGE);
	else
		count_lost(LOSS_RING_FULL);
}

#define KERNEL_FRAMES_BYTES (KERNEL_MAX_FRAMES * sizeof(__u64))

/* For source_finish_stack(): the room for kernel frames, and then how many bytes went there. */
INLINE void *kernel_frames_of(struct stack_copy *copy)
{
	return bpf_dynptr_data(&copy->record, stack_record_offset() + sizeof(struct stack_record),
			       KERNEL_FRAMES_BYTES);
}

INLINE void set_kernel_frames(struct stack_record *stack, long bytes)
{
	stack->kernel_frame_count = bytes > 0 ? (__u64)bytes / sizeof(__u64) : 0;
}

NOINLINE bool send_with_stack(struct scratch *scratch, const struct source_context *source)
{
	struct stack_copy copy = { .space = &scratch->space, .subject = SUBJECT_OF(source) };
	struct stack_record *stack = &scratch->space.record;

	stack->kernel_frame_room = source_is_in_kernel(source) ? KERNEL_MAX_FRAMES : 0;
	__u32 size = ring_record_bytes(stack);
	__u64 wake = wake_flag(size);

	if (bpf_ringbuf_reserve_dynptr(&events, size, 0, &copy.record)) {
		count_unsent(size);
	} else {
		copy_pieces(&copy, size);
		if (source_finish_stack(source, &copy, stack)) {
			bpf_dynptr_write(&copy.record, 0, scratch, stack_record_offset(), 0);
			bpf_dynptr_write(&copy.record, stack_record_offset(), stack, sizeof(*stack),
					 0);
			bpf_ringbuf_submit_dynptr(&copy.record, wake);
			return true;
		}
	}
	bpf_ringbuf_discard_dynptr(&copy.record, BPF_RB_NO_WAKEUP);
	return false;
}

INLINE void stamp_event(struct event *event, subject_t subject, __u64 time_ns)
{
	event->time_ns = time_ns;
	event->pid = pid_of(subject);
	event->tid = tid_of(subject);
	event->job = settings.job;
	comm_of(subject, event->comm);
}

/* Sends an event that is stamped, and has no stack. */
INLINE bool send_plain(struct scratch *scratch)
{
	__u32 size = sizeof(struct event) + settings.program.sent_bytes;
	bool is_sent = !bpf_ringbuf_output(&events, scratch, size, wake_flag(size));

	if (!is_sent && !(scratch->event.flags & EVENT_BEGINS))
		count_lost(LOSS_RING_FULL);
	return is_sent;
}

/* Returns whether it went out. */
INLINE bool send_event(struct scratch *scratch, const struct source_context *source, __u64 time_ns)
{
	stamp_event(&scratch->event, SUBJECT_OF(source), time_ns);
	if (!settings.stack_max_bytes || (scratch->event.flags & (EVENT_BEGINS | EVENT_NO_STACK)))
		return send_plain(scratch);
	/* These phases follow each other, so the BPF stack needs only what the deepest one does. */
	begin_plan(&scratch->space, SUBJECT_OF(source));
	if (settings.readers)
		run_readers(scratch, SUBJECT_OF(source));
	finish_plan(&scratch->space, SUBJECT_OF(source));
	return send_with_stack(scratch, source);
}
