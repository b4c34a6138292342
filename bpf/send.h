/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Sends an event through the ring. When the ring is full it is counted, and the target runs on. */
#pragma once

#include "evaluate.h"
#include "stack.h"

/* Whether the event happened in the kernel, and so has frames there. */
INLINE bool source_is_in_kernel(const struct source_context *source);
/* Each source adds what only it knows to a stack that has been copied. */
INLINE void source_finish_stack(const struct source_context *source, struct stack_copy *copy,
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

NOINLINE void send_with_stack(struct scratch *scratch, const struct source_context *source,
			      const struct stack_plan *plan)
{
	struct stack_copy copy = { .offset = sizeof(struct event) + settings.program.sent_bytes };
	__u32 size = copy.offset + stack_record_bytes(plan);
	__u64 wake = wake_flag(size);
	struct stack_record *stack = NULL;

	if (!bpf_ringbuf_reserve_dynptr(&events, size, 0, &copy.record)) {
		bpf_dynptr_write(&copy.record, 0, scratch,
				 sizeof(struct event) + settings.program.sent_bytes, 0);
		stack = copy_stack(&copy, plan);
	}
	if (stack) {
		source_finish_stack(source, &copy, stack);
		bpf_ringbuf_submit_dynptr(&copy.record, wake);
	} else {
		count_lost();
		bpf_ringbuf_discard_dynptr(&copy.record, BPF_RB_NO_WAKEUP);
	}
}

INLINE void send_event(struct scratch *scratch, const struct source_context *source, __u64 time_ns)
{
	struct event *event = &scratch->event;
	__u32 size = sizeof(*event) + settings.program.sent_bytes;

	event->time_ns = time_ns;
	event->pid = current_pid();
	event->tid = current_tid();
	event->job = settings.job;
	bpf_get_current_comm(event->comm, sizeof(event->comm));
	if (settings.stack_max_bytes && !(event->flags & EVENT_BEGINS)) {
		struct stack_plan plan = { .kernel_frame_room = source_is_in_kernel(source) ?
									KERNEL_MAX_FRAMES :
									0 };

		plan_stack(&plan, user_registers(bpf_get_current_task_btf())->sp);
		send_with_stack(scratch, source, &plan);
	} else if (bpf_ringbuf_output(&events, scratch, size, wake_flag(size)) &&
		   !(event->flags & EVENT_BEGINS)) {
		count_lost();
	}
}
