/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* System calls. One is counted when it returns, with the arguments that it was given. */
#include "sums.h"

struct source_context {
	__u32 id;
	__s64 result;
	__u64 duration_ns;
};

struct call {
	__u64 start_ns; /* 0 outside a call, and in one that is not wanted */
	__u32 id;
	struct scratch scratch;
};

DEFINE_THREAD_STATE(struct call)

const volatile bool has_choice;
const volatile __u8 chosen[(SYSCALL_MASK + 1) / 8];

INLINE __u32 error_of(__s64 result)
{
	return result < 0 && result >= -SYSCALL_ERRNO_MAX ? -result : 0;
}

INLINE void source_input(const struct source_context *source, __u8 input, struct cell *to)
{
	if (input == INPUT_DURATION)
		*to = cell_signed(source->duration_ns);
	else if (input == INPUT_RETVAL)
		*to = cell_signed(source->result);
	else if (input == INPUT_AFTER)
		*to = cell_signed(0);
	else if (input == INPUT_ERRNO)
		*to = cell_signed(error_of(source->result));
	else
		*to = cell_signed(syscall_argument(user_registers(bpf_get_current_task_btf()),
						   source->id, input));
}

INLINE bool source_is_in_kernel(const struct source_context *source)
{
	return false;
}

INLINE bool source_finish_stack(const struct source_context *source, struct stack_copy *copy,
				struct stack_record *stack)
{
	return true;
}

SEC("raw_tp/sys_enter")
int on_enter(__u64 *arguments)
{
	if (!is_wanted())
		return 0;
	struct source_context source = { .id = syscall_id(bpf_get_current_task_btf(),
							  arguments[1]) };
	__u32 id = source.id;

	/* Or clang 19 drops the mask, and Linux 6.1 sees no bound without it. */
	barrier_var(id);
	if (has_choice && !(chosen[(id & SYSCALL_MASK) / 8] >> id % 8 & 1))
		return 0;
	__u64 began_ns = overhead_begin(TIME_SOME_RUNS);
	struct call *call = thread_state();

	if (!call)
		return 0;
	call->id = source.id;
	call->start_ns = evaluate(call->scratch.cells, &source, 0, settings.program.entry_steps) ?
				 bpf_ktime_get_ns() :
				 0;
	overhead_end(began_ns, TIME_SOME_RUNS);
	return 0;
}

SEC("raw_tp/sys_exit")
int on_exit(__u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	/* Most untraced threads have no task storage at all, and this test is much quicker than
	 * a lookup. */
	struct call *call =
		task->bpf_storage ? bpf_task_storage_get(&thread_states, task, NULL, 0) : NULL;

	if (!call || !call->start_ns)
		return 0;
	__u64 now_ns = bpf_ktime_get_ns(), began_ns = overhead_begin(TIME_USUAL);
	struct source_context source = { call->id, (__s64)arguments[1], now_ns - call->start_ns };
	struct event *event = &call->scratch.event;

	call->start_ns = 0;
	if (control.is_enabled &&
	    evaluate(call->scratch.cells, &source, settings.program.entry_steps,
		     settings.program.step_count)) {
		event->flags = EVENT_ENDS;
		event->duration_ns = source.duration_ns;
		event->key.site = source.id | error_of(source.result) << SYSCALL_ERRNO_SHIFT;
		record_event(&call->scratch, &source, now_ns);
	}
	overhead_end(began_ns, TIME_USUAL);
	return 0;
}
