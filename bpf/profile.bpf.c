/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Samples on a perf event. */
#include "send.h"

struct source_context {
	struct bpf_perf_event_data *sample;
	__u64 period;
	bool is_in_kernel;
};

/* This program is never preempted and never nested, so one a CPU is enough. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct scratch);
} scratches SEC(".maps");

INLINE void source_input(const struct source_context *source, __u8 input, struct cell *to)
{
	*to = cell_signed(source->period);
}

INLINE bool source_is_in_kernel(const struct source_context *source)
{
	return source->is_in_kernel;
}

INLINE void source_finish_stack(const struct source_context *source, struct stack_copy *copy,
				struct stack_record *stack)
{
	const __u32 bytes = KERNEL_MAX_FRAMES * sizeof(__u64);
	void *frames = bpf_dynptr_data(
		&copy->record, sizeof(struct event) + settings.program.sent_bytes + sizeof(*stack),
		bytes);
	long size = frames && source->is_in_kernel ?
			    bpf_get_stack(source->sample, frames, bytes, 0) :
			    0;

	stack->kernel_frame_count = size > 0 ? (__u64)size / sizeof(__u64) : 0;
}

SEC("perf_event")
int on_sample(struct bpf_perf_event_data *sample)
{
	struct source_context source = { sample, sample->sample_period,
					 !is_user_mode(&sample->regs) };
	__u32 zero = 0;

	/* At the very end of an exit, a task has no pid any more. */
	if (!is_wanted() || !current_pid())
		return 0;
	struct scratch *scratch = bpf_map_lookup_elem(&scratches, &zero);

	if (scratch && evaluate(scratch->cells, &source, 0, settings.program.step_count))
		send_event(scratch, &source, bpf_ktime_get_ns());
	return 0;
}
