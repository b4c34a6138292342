/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Counts and times calls of functions. user/source/func/selection.c explains the kinds of probe
 * that run this program; each probe's cookie says which kind it is.
 *
 * An entry probe stores the call in the calls map, and a probe at its end takes it out and makes
 * the event. The key is the process, the function, and the stack pointer that the function began
 * with. A return leaves the stack pointer where it was then, so recursion, tail calls and fibers
 * need no other bookkeeping. A call that never returns is overwritten by the next at that depth.
 */
#include "func.h"
#include "uprobe.h"

/* A deferred call is stored under one of these names, because a caller probe does not know which
 * functions have just returned to it. A chain of tail calls takes one name for each. */
#define DEFERRED_FIRST FUNC_MAX_NAMES
#define DEFERRED_MAX_COUNT 3

const volatile bool only_counts, announces_calls;
const volatile __u32 counter_row_mask;
const volatile struct calling_convention conventions[FUNC_MAX_CONVENTIONS];

__u8 is_muted[FUNC_MAX_NAMES];
__u64 tail_jumps;

struct call_key {
	__u64 task; /* if the convention has one; its stack moves, so depth counts from the top */
	__u64 depth; /* grows toward the callee */
	__u32 process, name;
};

/* Apart from the scratch, for both together would be too large for task storage. */
struct thread {
	struct func_call head; /* this and the cells after it are a value of the calls map */
	__u8 cells[PROGRAM_MAX_CELL_BYTES];
	struct call_key cached; /* the key of the call in head and cells; depth is 0 if none */
	__u64 last_pc, last_generation;
	/* The call that has just returned, and where its return address lay. */
	struct func_call returned;
	__u64 returned_sp;
};

struct source_context {
	const struct pt_regs *regs;
	struct scratch *scratch;
	__u64 sp; /* as it was at the function's first instruction */
	__u32 flags, convention;
	__u64 duration_ns;
	const struct thread *returned; /* while a return is sent, its thread; all else is unset */
};

/* The loader sets the size of the values. Calls that never returned age out. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(key_size, sizeof(struct call_key));
	__uint(value_size, sizeof(struct func_call));
} calls SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct func_counter);
} counters SEC(".maps");

/* The return addresses at which we have asked the loader for a caller probe. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, struct call_key);
	__type(value, __u8);
} requested_callers SEC(".maps");

DEFINE_PREEMPTIBLE_STATE(thread_calls, struct thread)

INLINE const volatile struct calling_convention *convention_numbered(__u32 number)
{
	return &conventions[number % FUNC_MAX_CONVENTIONS];
}

/* Global, so that the verifier walks its many paths once and not once an argument. */
__attribute__((noinline)) int read_argument(struct pt_regs *regs, __u32 convention_number,
					    __u32 index, __u64 entry_sp, struct cell *to)
{
	const volatile struct calling_convention *convention =
		convention_numbered(convention_number);
	__u32 in_registers = convention->register_count;

	if (!to)
		return 0;
	if (index < in_registers)
		*to = cell_signed(register_value(
			regs, convention->argument_registers[index % CONVENTION_MAX_REGISTERS]));
	else
		*to = read_cell(entry_sp + convention->stack_arguments_at +
					sizeof(__u64) * (index - in_registers),
				sizeof(__u64) | FORMAT_SIGNED);
	return 0;
}

INLINE void source_input(const struct source_context *source, __u8 input, struct cell *to)
{
	if (input >= ARGUMENT_MAX_COUNT && (source->flags & FUNC_TAIL_JUMP))
		*to = cell_null();
	else if (input == INPUT_AFTER)
		*to = cell_signed(0);
	else if (input >= ARGUMENT_MAX_COUNT)
		*to = cell_signed(input == INPUT_DURATION ? source->duration_ns :
							    return_value(source->regs));
	else
		read_argument((struct pt_regs *)source->regs, source->convention, input, source->sp,
			      to);
}

/* At a return, the stack is made to look as it did at the entry. */
INLINE bool source_finish_stack(const struct source_context *source, struct stack_copy *copy,
				struct stack_record *stack)
{
	const struct thread *thread = source->returned;

	if (!thread)
		return true;
	rewind_to_entry(
		stack->registers, copied_word(copy, return_address_slot(thread->returned_sp, 0)),
		thread->returned.function, thread->returned_sp, thread->returned.return_address);
	return true;
}

/* A function that jumped here may have a return probe, which has replaced the address. */
NOINLINE __u64 return_address_at(const struct pt_regs *regs, __u64 sp)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct return_instance *pending = BPF_CORE_READ(task, utask, return_instances);

	if (pending && BPF_CORE_READ(pending, stack) == sp)
		return BPF_CORE_READ(pending, orig_ret_vaddr);
	return read_return_address(CURRENT_TASK, regs, sp);
}

/* The kernel's MAX_URETPROBE_DEPTH. It silently omits the return probes of deeper calls. */
#define TRAMPOLINES_MAX_DEPTH 64

NOINLINE bool is_out_of_trampolines(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return task->utask->depth >= TRAMPOLINES_MAX_DEPTH;
}

/* Global for the same reason as read_argument(). */
__attribute__((noinline)) int key_by_task(struct pt_regs *regs, __u32 convention_number,
					  struct call_key *key)
{
	const volatile struct calling_convention *convention =
		convention_numbered(convention_number);

	if (!key || !convention->has_task)
		return 0;
	key->task = register_value(regs, convention->task_register);
	key->depth += peek_word(CURRENT_TASK, key->task + convention->task_stack_top_at) + 1;
	return 0;
}

INLINE void make_key(struct call_key *key, const struct source_context *source, __u16 name)
{
	*key = (struct call_key){ .depth = -source->sp,
				  .process = bpf_get_current_pid_tgid() >> 32,
				  .name = name };
	/* C's convention has no task. */
	if (source->convention)
		key_by_task((struct pt_regs *)source->regs, source->convention, key);
}

INLINE void count_call(__u16 name, bool enters, bool leaves)
{
	__u32 index = (bpf_get_smp_processor_id() & counter_row_mask) * FUNC_MAX_NAMES + name;
	struct func_counter *counter = bpf_map_lookup_elem(&counters, &index);

	if (counter && enters)
		__sync_fetch_and_add(&counter->entered, 1);
	if (counter && leaves)
		__sync_fetch_and_add(&counter->left, 1);
}

INLINE void describe_event(struct event *event, const struct call_key *key, __u32 flags,
			   __u64 duration_ns)
{
	event->key.site = key->name;
	event->flags = flags;
	event->depth = key->depth;
	event->duration_ns = duration_ns;
}

INLINE void copy_cells(__u8 *to, const __u8 *from)
{
	bpf_probe_read_kernel(to, settings.program.cell_bytes, from);
}

/*
 * A function that is safe for the trampoline returns on the same thread and stack. So the latest
 * such call is cached in its thread's state, which saves an update of the map. Every call is built
 * in that same place, so one that is still cached goes to the map first.
 */
INLINE void cache_call(struct thread *thread, const struct source_context *source,
		       const struct call_key *key)
{
	if (thread->cached.depth &&
	    (thread->cached.depth != key->depth || thread->cached.name != key->name))
		bpf_map_update_elem(&calls, &thread->cached, &thread->head, BPF_ANY);
	thread->cached = *key;
	if (settings.program.entry_steps)
		copy_cells(thread->cells, source->scratch->cells);
}

INLINE void flush_cached_call(struct thread *thread)
{
	bpf_map_update_elem(&calls, &thread->cached, &thread->head, BPF_ANY);
	thread->cached.depth = 0;
}

INLINE void store_call(struct thread *thread, const struct source_context *source,
		       const struct call_key *key, __u64 function)
{
	cache_call(thread, source, key);
	thread->head.function = function;
	thread->head.name = key->name;
	if (settings.stack_max_bytes || !(source->flags & FUNC_TRAMPOLINE))
		thread->head.return_address = return_address_at(source->regs, source->sp);
	thread->head.start_ns = bpf_ktime_get_ns();
	if (!(source->flags & FUNC_TRAMPOLINE))
		flush_cached_call(thread);
}

INLINE void request_caller_probe(const struct func_call *call, const struct call_key *key)
{
	struct call_key place = { .depth = call->return_address, .process = key->process };
	struct event request = { .depth = call->return_address,
				 .job = settings.job,
				 .flags = EVENT_REQUEST,
				 .key.site = key->name };
	__u8 nothing = 0;

	if (bpf_map_lookup_elem(&requested_callers, &place))
		return;
	request.time_ns = bpf_ktime_get_ns();
	request.pid = current_pid();
	if (!bpf_ringbuf_output(&events, &request, sizeof(request), BPF_RB_FORCE_WAKEUP))
		bpf_map_update_elem(&requested_callers, &place, &nothing, BPF_ANY);
}

/* A call is leaving by a jump. If its caller has a probe, this stores the call for that probe to
 * finish, and returns true. If not, it asks the loader to place one. */
NOINLINE bool defer_to_caller(struct thread *thread, const struct source_context *source,
			      const struct call_key *key)
{
	const struct func_call *call = &thread->returned;
	struct call_key deferred = *key;

	request_caller_probe(call, key);
	if (!has_breakpoint_at(CURRENT_TASK, call->return_address))
		return false;
	for (int i = 0; i < DEFERRED_MAX_COUNT; i++) {
		deferred.name = DEFERRED_FIRST + i;
		const struct func_call *other = bpf_map_lookup_elem(&calls, &deferred);

		if (other && other->name != call->name &&
		    other->return_address == call->return_address)
			continue;
		cache_call(thread, source, &deferred);
		thread->head = *call;
		flush_cached_call(thread);
		return true;
	}
	return false;
}

/* What is left to do once a probe has been handled. */
enum outcome_flag {
	WANTS_RETURN = 1,
	MUST_SEND = 2, /* the event that is now in the scratch */
	/* FUNC_STARTS_SPAN and FUNC_ENDS_SPAN are passed on too, if a call has begun. */
};

INLINE int enter(struct thread *thread, struct source_context *source, const struct call_key *key,
		 __u64 function)
{
	if (source->flags & FUNC_LOOPS) {
		const struct func_call *running = bpf_map_lookup_elem(&calls, key);

		if (running &&
		    running->return_address == return_address_at(source->regs, source->sp))
			return 0;
	}
	bool passes = !has_spans() &&
		      evaluate(source->scratch->cells, source, 0, settings.program.entry_steps);

	if (passes && !only_counts && (source->flags & FUNC_TRAMPOLINE) &&
	    is_out_of_trampolines()) {
		count_lost(LOSS_NESTED_TRAMPOLINES);
		passes = false;
	}
	count_call(key->name, true, !passes && !only_counts);
	int outcome = has_spans() ? source->flags & (FUNC_STARTS_SPAN | FUNC_ENDS_SPAN) : 0;

	if (passes && only_counts) {
		describe_event(&source->scratch->event, key, 0, 0);
		outcome = is_summed(source->scratch) ? 0 : MUST_SEND;
	} else if (passes && announces_calls) {
		describe_event(&source->scratch->event, key, EVENT_BEGINS, 0);
		stamp_event(&source->scratch->event, CURRENT_TASK, bpf_ktime_get_ns());
		send_plain(source->scratch);
	}
	if ((passes && !only_counts) || (source->flags & FUNC_LOOPS)) {
		store_call(thread, source, key, passes && !only_counts ? function : 0);
		return outcome | WANTS_RETURN;
	}
	/* A call that never returned may have left its record here. */
	if (!only_counts && !(source->flags & FUNC_TRAMPOLINE))
		bpf_map_delete_elem(&calls, key);
	return outcome;
}

/* Takes a call's record into thread->returned and the scratch cells. */
INLINE bool take_call(struct thread *thread, struct source_context *source,
		      const struct call_key *key)
{
	bool is_cached = thread->cached.depth == key->depth && thread->cached.name == key->name;
	const struct func_call *call = is_cached ? &thread->head : bpf_map_lookup_elem(&calls, key);

	if (!call)
		return false;
	thread->returned = *call;
	if (settings.program.entry_steps)
		copy_cells(source->scratch->cells, (const __u8 *)(call + 1));
	if (is_cached)
		thread->cached.depth = 0;
	else
		bpf_map_delete_elem(&calls, key);
	/* The return instruction may belong to a function that this one jumps to, but that was
	 * called directly this time. Then the record is a stale one, with another return address.
	 */
	return (source->flags & FUNC_TRAMPOLINE) ||
	       thread->returned.return_address == return_address_at(source->regs, source->sp);
}

INLINE int leave(struct thread *thread, struct source_context *source, const struct call_key *key)
{
	__u64 now_ns = bpf_ktime_get_ns();

	if (!take_call(thread, source, key) || only_counts || !thread->returned.function)
		return 0;
	if (source->flags & FUNC_TAIL_JUMP) {
		if (!key->task && defer_to_caller(thread, source, key))
			return 0;
		__sync_fetch_and_add(&tail_jumps, 1);
	}
	count_call(thread->returned.name, false, true);
	source->duration_ns = now_ns - thread->returned.start_ns;
	if (!evaluate(source->scratch->cells, source, settings.program.entry_steps,
		      settings.program.step_count))
		return 0;
	describe_event(&source->scratch->event, key,
		       announces_calls ? EVENT_ENDS | EVENT_WAS_ANNOUNCED : EVENT_ENDS,
		       source->duration_ns);
	source->scratch->event.key.site = thread->returned.name;
	if (is_summed(source->scratch))
		return 0;
	source->scratch->event.time_ns = now_ns;
	thread->returned_sp = source->sp;
	return MUST_SEND;
}

/* Global, so that the verifier walks it once, however often it is called. */
__attribute__((noinline)) int leave_call(struct pt_regs *regs, __u64 cookie_bits, __u32 name)
{
	struct func_cookie cookie = func_cookie_unpack(cookie_bits);
	struct source_context source = { .regs = regs,
					 .scratch = thread_scratch(),
					 .sp = stack_pointer(regs),
					 .flags = cookie.flags,
					 .convention = cookie.convention };
	/* Not an argument, for Linux 6.1 would no longer know it for a map's value. Without it, the
	 * call was counted as lost at its entry, or stays unreturned. */
	struct thread *thread = thread_calls();
	struct call_key key;

	/* The trampoline and a caller probe run after the return has popped its address. */
	source.sp -= cookie.flags & (FUNC_TRAMPOLINE | FUNC_IN_CALLER) ? ARCH_CALL_PUSH_BYTES : 0;
	make_key(&key, &source, name);
	return thread && source.scratch ? leave(thread, &source, &key) : 0;
}

/* Apart from handle(), so that its stack does not add to that of leave_call(). */
NOINLINE int enter_call(struct pt_regs *regs, __u64 cookie_bits)
{
	struct func_cookie cookie = func_cookie_unpack(cookie_bits);
	struct source_context source = { .regs = regs,
					 .scratch = thread_scratch(),
					 .sp = stack_pointer(regs),
					 .flags = cookie.flags,
					 .convention = cookie.convention };
	struct thread *thread = thread_calls();
	__u64 pc = program_counter(regs);
	struct call_key key;

	if (!thread || !source.scratch) {
		count_lost(LOSS_THREAD_STATE);
		return 0;
	}
	/* While probes are being replaced, the new one has just seen this very entry. */
	if (thread->last_pc == pc && thread->last_generation > cookie.generation)
		return 0;
	thread->last_pc = pc;
	thread->last_generation = cookie.generation;
	source.sp += cookie.pushed_bytes;
	make_key(&key, &source, cookie.name);
	return enter(thread, &source, &key, pc - cookie.distance);
}

/* Starts or ends a span at a function's entry. Returns whether an event must be sent. */
__attribute__((noinline)) int meet_span(struct pt_regs *regs, __u64 cookie_bits, int role)
{
	if (!has_spans())
		return false;
	struct func_cookie cookie = func_cookie_unpack(cookie_bits);
	struct source_context source = { .regs = regs,
					 .scratch = thread_scratch(),
					 .sp = stack_pointer(regs) + cookie.pushed_bytes,
					 .convention = cookie.convention };

	if (!source.scratch)
		return false;
	source.scratch->event.key.site = cookie.name;
	if (role == SPAN_ENDS)
		return span_end(source.scratch, &source, &source.duration_ns);
	span_start(source.scratch, &source);
	return false;
}

/* Sends the event that enter_call() or leave_call() has left in the scratch. It runs after them and
 * not inside them, so that their stack frames do not add to those of the readers. */
__attribute__((noinline)) int send_call(int is_entry)
{
	struct scratch *scratch = thread_scratch();
	struct thread *thread = thread_calls();

	if (scratch && thread)
		send_event(scratch,
			   &(struct source_context){ .returned = is_entry ? NULL : thread },
			   is_entry ? bpf_ktime_get_ns() : scratch->event.time_ns);
	return 0;
}

/* A call that a spare state holds must outlast it. */
NOINLINE void release_spare_states(void)
{
	struct thread *spare = thread_calls_spare();

	if (spare && spare->cached.depth)
		flush_cached_call(spare);
	thread_calls_release();
	thread_scratch_release();
}

/* True if the return is wanted. */
INLINE bool handle(struct pt_regs *regs, struct func_cookie cookie)
{
	if (!is_wanted() || is_muted[cookie.name % FUNC_MAX_NAMES])
		return false;
	__u64 began_ns = overhead_begin(TIME_USUAL);

	/* At a caller probe, the call that was deferred last ends first. */
	for (int i = DEFERRED_MAX_COUNT; (cookie.flags & FUNC_IN_CALLER) && i--;)
		if (leave_call(regs, func_cookie_pack(cookie), DEFERRED_FIRST + i))
			send_call(false);
	if (!(cookie.flags & (FUNC_ENTRY | FUNC_IN_CALLER)) &&
	    leave_call(regs, func_cookie_pack(cookie), cookie.name))
		send_call(false);
	int outcome = cookie.flags & FUNC_ENTRY ? enter_call(regs, func_cookie_pack(cookie)) : 0;

	if ((outcome & FUNC_ENDS_SPAN) && meet_span(regs, func_cookie_pack(cookie), SPAN_ENDS))
		outcome |= MUST_SEND;
	if (outcome & MUST_SEND)
		send_call(true);
	if (outcome & FUNC_STARTS_SPAN)
		meet_span(regs, func_cookie_pack(cookie), SPAN_STARTS);
	if (has_spare_states)
		release_spare_states();
	overhead_end_probe(began_ns);
	return outcome & WANTS_RETURN;
}

SEC("uprobe.s")
int on_probe(struct pt_regs *regs)
{
	keep_own_stack(regs);
	handle(regs, func_cookie_unpack(bpf_get_attach_cookie(regs)));
	return 0;
}

/* The kernel function bpf_session_is_return() has changed its signature, and our libbpf cannot load
 * a program that calls it on a kernel without it. So we read the flag ourselves. */
INLINE bool session_is_at_return(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct bpf_session_run_ctx *session = (void *)BPF_CORE_READ(task, bpf_ctx);

	return BPF_CORE_READ(session, is_return);
}

/* Unless this returns 0 at the entry, the kernel leaves the return address alone, so bystanders
 * never get a trampoline. */
SEC("uprobe.s")
int on_session(struct pt_regs *regs)
{
	keep_own_stack(regs);
	struct func_cookie cookie = func_cookie_unpack(bpf_get_attach_cookie(regs));

	if (session_is_at_return())
		cookie.flags &= ~FUNC_ENTRY;
	return !handle(regs, cookie);
}
