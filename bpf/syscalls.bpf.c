/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * System calls. One is counted when it returns, with the arguments that it was given.
 *
 * A call is decoded only if the job needs it: to list it, for `file` or `peer`, or to read memory
 * that an argument points at. syscall_shape.h says how.
 */
#define SOURCE_CHECKS_READS
#define SOURCE_MOVES_BYTES
#include "sums.h"
#include "syscalls/inputs.h"
#include "syscalls/notes.h"

struct source_context {
	__u32 id;
	__s64 result;
	__u64 duration_ns;
	struct decoding *decoding; /* if calls are decoded */
};

struct call {
	__u64 start_ns; /* 0 outside a call, and in one that is not wanted */
	__u32 id;
	struct scratch scratch;
};

DEFINE_THREAD_STATE(struct call)

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SHAPE_COUNT);
	__type(key, __u32);
	__type(value, struct syscall_shape);
} shapes SEC(".maps");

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
	else if (!needs.any || !source->decoding)
		*to = cell_signed(syscall_argument(user_registers(bpf_get_current_task_btf()),
						   source->id, input));
	else if (input == INPUT_FILE)
		read_file_input(source->decoding, to);
	else if (input == INPUT_PEER)
		text_to_cell(to, source->decoding->text.bytes, PEER_MAX_BYTES);
	else
		*to = cell_signed(argument_at(source->decoding, input));
}

INLINE void source_check_read(const struct source_context *source, const volatile struct step *step,
			      __u64 address, struct cell *to)
{
	bool is_string = step->code == STEP_READ_STRING;

	if (needs.addresses && (is_string || step->code == STEP_READ))
		drop_unfilled(to, filled_bytes(source->decoding, step->arguments, address),
			      is_string, is_string ? step->length : step->detail & FORMAT_SIZE);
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

/* The arguments are kept, for on some processors the result takes the place of the first. */
NOINLINE struct decoding *begin_decoding(__u32 id)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct syscall_shape *shape =
		bpf_map_lookup_elem(&shapes, &(__u32){ shape_index(id) });
	struct decoding *decoding = task_storage_create(&decodings, task);
	const struct pt_regs *regs = user_registers(task);

	if (!shape || !decoding) {
		count_lost(LOSS_THREAD_STATE);
		return NULL;
	}
	decoding->shape = *shape;
	decoding->has_returned = false;
#pragma unroll
	for (int i = 0; i < SYSCALL_ARGUMENT_COUNT; i++)
		decoding->values.arguments[i] = syscall_argument(regs, id, i);
	return decoding;
}

/*
 * Whether the steps of the entry wait for the return too. Only then does an output hold anything,
 * and only then is the page of a path or a buffer sure to be in memory.
 */
INLINE bool evaluates_late(const struct source_context *source)
{
	return needs.addresses && source->decoding &&
	       (needs.addresses & source->decoding->shape.read_late);
}

/* Returns whether the call is still wanted. */
INLINE bool enter(struct call *call, struct source_context *source)
{
	if (needs.any && !(source->decoding = begin_decoding(source->id)))
		return false;
	if (!evaluates_late(source) &&
	    !evaluate(call->scratch.cells, source, 0, settings.program.entry_steps))
		return false;
	/* In this order, since each uses as scratch space what a later one leaves its result in. */
	if (needs.notes)
		note_entry(source->decoding);
	if (needs.file)
		find_file(source->decoding);
	if (needs.peer)
		find_peer(source->decoding);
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
	call->start_ns = enter(call, &source) ? bpf_ktime_get_ns() : 0;
	overhead_end(began_ns, TIME_SOME_RUNS);
	return 0;
}

/* Sends the event and its cells, with the notes where a stack would be. */
NOINLINE bool send_with_notes(struct scratch *scratch, struct decoding *decoding, __u64 time_ns)
{
	__u32 head_bytes = sizeof(struct event) + settings.program.sent_bytes;
	__u64 notes_bytes =
		sizeof(decoding->values) + at_most(decoding->notes_size, sizeof(decoding->notes));
	__u64 wake = wake_flag(head_bytes + notes_bytes);
	struct bpf_dynptr record;

	stamp_event(&scratch->event, CURRENT_TASK, time_ns);
	if (bpf_ringbuf_reserve_dynptr(&events, head_bytes + notes_bytes, 0, &record)) {
		bpf_ringbuf_discard_dynptr(&record, BPF_RB_NO_WAKEUP);
		count_lost(LOSS_RING_FULL);
		return false;
	}
	bpf_dynptr_write(&record, 0, scratch, head_bytes, 0);
	bpf_dynptr_write(&record, head_bytes, &decoding->values, notes_bytes, 0);
	bpf_ringbuf_submit_dynptr(&record, wake);
	return true;
}

/* Returns whether the call passes the filters. */
INLINE bool leave(struct call *call, struct source_context *source)
{
	if (needs.any) {
		source->decoding =
			bpf_task_storage_get(&decodings, bpf_get_current_task_btf(), NULL, 0);
		if (!source->decoding) {
			count_lost(LOSS_THREAD_STATE);
			return false;
		}
		source->decoding->has_returned = true;
		source->decoding->values.result = source->result;
	}
	if (needs.file)
		finish_file(source->decoding);
	if (needs.peer)
		finish_peer(source->decoding);
	if (needs.drops_untouched && source->decoding && touches_nothing(source->decoding))
		return false;
	if (evaluates_late(source) &&
	    !evaluate(call->scratch.cells, source, 0, settings.program.entry_steps))
		return false;
	return evaluate(call->scratch.cells, source, settings.program.entry_steps,
			settings.program.step_count);
}

INLINE void record_call(struct call *call, const struct source_context *source, __u64 now_ns)
{
	struct event *event = &call->scratch.event;

	event->duration_ns = source->duration_ns;
	event->key.site = source->id | error_of(source->result) << SYSCALL_ERRNO_SHIFT;
	if ((needs.file || needs.peer) && source->decoding) {
		count_moved_bytes(source->decoding);
		event->moved_bytes = source->decoding->moved_bytes;
	}
	if (needs.notes && source->decoding) {
		note_return(source->decoding);
		/* If there is a stack too, the notes go ahead of it in a record of their own. */
		event->flags = settings.stack_max_bytes ? EVENT_BEGINS : EVENT_ENDS;
		if (!send_with_notes(&call->scratch, source->decoding, now_ns) ||
		    !settings.stack_max_bytes)
			return;
	}
	event->flags = EVENT_ENDS;
	record_event(&call->scratch, source, now_ns);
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
	struct source_context source = { .id = call->id,
					 .result = (__s64)arguments[1],
					 .duration_ns = now_ns - call->start_ns };

	call->start_ns = 0;
	if (control.is_enabled && leave(call, &source))
		record_call(call, &source, now_ns);
	overhead_end(began_ns, TIME_USUAL);
	return 0;
}
