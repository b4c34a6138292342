/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Samples on a perf event. */
#define SOURCE_TAKES_SHORTCUTS
#define WINDOW_BYTES 4096
#include "sampling.h"
#include "send.h"

struct source_context {
	struct bpf_perf_event_data *sample;
	__u64 period;
	bool is_in_kernel;
};

/* This program is never preempted and never nested. */
DEFINE_CPU_SCRATCHES(1)

INLINE void source_input(const struct source_context *source, __u8 input, struct cell *to)
{
	*to = cell_signed(source->period);
}

INLINE bool source_is_in_kernel(const struct source_context *source)
{
	return source->is_in_kernel;
}

INLINE bool source_finish_stack(const struct source_context *source, struct stack_copy *copy,
				struct stack_record *stack)
{
	void *frames = kernel_frames_of(copy);

	if (frames && source->is_in_kernel)
		set_kernel_frames(stack,
				  bpf_get_stack(source->sample, frames, KERNEL_FRAMES_BYTES, 0));
	return true;
}

SEC("perf_event")
int on_sample(struct bpf_perf_event_data *sample)
{
	struct source_context source = { sample, sample->sample_period,
					 !is_user_mode(&sample->regs) };

	/* At the very end of an exit, a task has no pid any more. */
	if (!is_wanted() || !current_pid())
		return 0;
	__u32 ticks = count_tick();

	if (!ticks)
		return 0;
	struct scratch *scratch = cpu_scratch(0);
	__u64 now_ns = bpf_ktime_get_ns();

	source.period *= ticks;
	if (scratch && evaluate(scratch->cells, &source, 0, settings.program.step_count))
		send_event(scratch, &source, now_ns);
	charge_sample(now_ns);
	return 0;
}
