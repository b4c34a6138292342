/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Follows allocations and frees. user/source/memory/source.c has the overview.
 *
 * An entry probe keeps a call's arguments in the thread's state, and the probe at its return sends
 * the block with a stack and enters it in the table of tracked blocks. A free sends word only for a
 * block that is in that table. It does so at its entry, before another thread can get the address.
 *
 * Allocators call each other, as realloc calls malloc. Only the outermost call counts.
 */
#include "allocations.h"
#include "uprobe.h"

#define MAP_FLAG_PRIVATE 0x02
#define MAP_FLAG_FIXED 0x10
#define MAP_FLAG_ANONYMOUS 0x20
#define PROTECTION_WRITE 0x2
#define CLONE_FLAG_VM 0x100
#define ERRNO_MAX 4095

/* No allocator's frames take more of the stack than this. */
#define NESTED_MAX_BYTES 65536
#define HASH_MULTIPLIER 0x9e3779b97f4a7c15ULL
#define CONTEXT_COUNT 8192
/* In each window, a context's allocations are all sent until it has made this many. */
#define CONTEXT_UNTHINNED_COUNT 64
#define WEIGHT_MAX_BITS 16
/* A run that seems longer was preempted, and is charged the usual time instead. */
#define PROGRAM_MAX_NS 100000
#define PROGRAM_USUAL_NS 2000

const volatile bool follows_blocks;
const volatile struct calling_convention convention;

struct watch_slot slots[WATCH_SLOT_COUNT];
__u32 fork_counts[FORK_COUNTER_COUNT];

/* How many allocations each context has made. The upper half says in which window. */
__u32 contexts[CONTEXT_COUNT];

struct call {
	__u64 sp; /* as it was at the function's first instruction; 0 if there is no call */
	__u64 return_address;
	__u64 start_ns;
	__u64 size;
	__u64 pointer; /* the argument: an old block or mapping, or the place for the result */
	union {
		__u64 old_born_ns; /* of a tracked block that is being resized; otherwise 0 */
		__u64 old_size; /* of a mapping */
	};
	struct allocation_cookie cookie;
	__u16 window;
	__u8 is_private, is_memory; /* of a mapping; the second is false for a file or a reserve */
	__u8 has_returned;
};

struct thread {
	struct call allocator, mapper; /* the second can lie inside the first */
};

struct source_context {
	const struct call *returned; /* NULL if the stack is to be taken as it is */
};

/* The value is the time of the block's event. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, TRACKED_BLOCKS_MAX_COUNT);
	__type(key, struct block_key);
	__type(value, __u64);
} blocks SEC(".maps");

DEFINE_PREEMPTIBLE_STATE(thread_calls, struct thread)

INLINE void source_input(const struct source_context *source, __u8 input, struct cell *to)
{
	*to = cell_null();
}

/* At a return, the stack is made to start in the caller, inside its call instruction. */
INLINE bool source_finish_stack(const struct source_context *source, struct stack_copy *copy,
				struct stack_record *stack)
{
	const struct call *call = source->returned;

	if (!call)
		return true;
	rewind_to_entry(stack->registers, NULL, call->return_address - 1,
			call->sp + ARCH_CALL_PUSH_BYTES, call->return_address);
	__builtin_memset(stack->next_code, 0, sizeof(stack->next_code));
	return true;
}

INLINE struct watch_slot *slot_numbered(__u64 number)
{
	barrier_var(number); /* or clang drops the bound that the verifier needs */
	return &slots[number % WATCH_SLOT_COUNT];
}

/* Global, like others below, so that the verifier walks its many paths once. */
__attribute__((noinline)) __u64 read_register(struct pt_regs *regs, __u32 number)
{
	return register_value(regs, number);
}

INLINE __u64 argument(struct pt_regs *regs, __u8 index)
{
	return read_register(regs, convention.argument_registers[index % CONVENTION_MAX_REGISTERS]);
}

INLINE void set_key(struct event *event, struct allocation_key key)
{
	__builtin_memcpy(&event->key, &key, sizeof(key));
}

/* For news that has no stack. */
__attribute__((noinline)) int send_news(__u32 news, __u32 slot, __u64 address, __u64 size,
					__u64 time_ns)
{
	struct event event = {
		.time_ns = time_ns, .depth = address, .duration_ns = size, .job = settings.job
	};

	set_key(&event, (struct allocation_key){ .news = news, .slot = slot });
	if (bpf_ringbuf_output(&events, &event, sizeof(event),
			       news == NEWS_MARK ? BPF_RB_FORCE_WAKEUP : wake_flag(sizeof(event))))
		count_lost(LOSS_RING_FULL);
	return 0;
}

/* Takes a block out of the table. Returns when it was allocated, or 0 if it was not there. */
INLINE __u64 untrack(__u8 slot, __u64 address)
{
	struct block_key key = { address, slot };
	__u64 *entry = follows_blocks && address ? bpf_map_lookup_elem(&blocks, &key) : NULL;
	__u64 born_ns = entry ? *entry : 0;

	return born_ns && !bpf_map_delete_elem(&blocks, &key) ? born_ns : 0;
}

INLINE bool track(__u8 slot, __u64 address, __u64 born_ns)
{
	return !bpf_map_update_elem(&blocks, &(struct block_key){ address, slot }, &born_ns,
				    BPF_ANY);
}

/* Returns whether the block was tracked. */
NOINLINE bool end_block(__u8 slot, __u64 address, __u64 time_ns)
{
	if (!untrack(slot, address))
		return false;
	send_news(NEWS_FREED, slot, address, 0, time_ns);
	return true;
}

INLINE __u32 bit_length(__u64 number)
{
	__u32 length = 0;

	for (__u32 step = 32; step; step /= 2) {
		if (number >> step) {
			number >>= step;
			length += step;
		}
	}
	return length + number;
}

/*
 * Decides whether an allocation is sent, and returns its weight_bits or -1.
 *
 * A stack costs more than the probes do, and most come from a few busy places. So allocations are
 * counted by context: the caller, the depth of the stack and the order of the size. The more that a
 * context has made in this window, the smaller the chance of the next, and the greater its weight.
 * The chance also falls as the ring fills, which keeps room there for the frees.
 */
__attribute__((noinline)) int choose_weight(__u32 slot_number, __u64 place, __u64 size)
{
	const struct watch_slot *slot = slot_numbered(slot_number);
	__u64 sixteenths = bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) * 16 /
			   bpf_ringbuf_query(&events, BPF_RB_RING_SIZE);
	__u64 unhurried = slot->thins ? 6 : 11;
	__u32 bits = sixteenths > unhurried ? 2 * (sixteenths - unhurried) : 0;

	if (slot->thins) {
		__u64 hash = (place + ((__u64)(bit_length(size) << 8 | slot_number) << 48)) *
			     HASH_MULTIPLIER;
		__u32 *context = &contexts[(hash >> 51) % CONTEXT_COUNT];
		__u32 count = *context >> 16 == slot->window ? (__u16)*context : 0;

		/* A race here changes only the chance, and the weight follows that. */
		*context = slot->window << 16 | (count + (count < 0xffff));
		bits += bit_length(count / CONTEXT_UNTHINNED_COUNT);
	}
	bits = bits > WEIGHT_MAX_BITS ? WEIGHT_MAX_BITS : bits;
	return bpf_get_prandom_u32() & ((1U << bits) - 1) ? -1 : (int)bits;
}

/* Builds the event of an allocation in the scratch. Returns whether it is to be sent. */
__attribute__((noinline)) int prepare_event(__u64 key_bits, __u64 address, __u64 size, __u64 place,
					    __u64 time_ns)
{
	struct allocation_key key;

	__builtin_memcpy(&key, &key_bits, sizeof(key));
	int weight_bits = key.news >= NEWS_MAPPED ? 0 : choose_weight(key.slot, place, size);

	if (weight_bits < 0)
		return false;
	struct scratch *scratch = thread_scratch();

	if (!scratch) {
		count_lost(LOSS_THREAD_STATE);
		return false;
	}
	if (!evaluate(scratch->cells, &(struct source_context){ 0 }, 0,
		      settings.program.step_count))
		return false;
	key.weight_bits = weight_bits;
	key.span = slot_numbered(key.slot)->span;
	slot_numbered(key.slot)->last_tid = current_tid();
	set_key(&scratch->event, key);
	scratch->event.flags = 0;
	scratch->event.time_ns = time_ns;
	scratch->event.depth = address;
	scratch->event.duration_ns = size;
	return true;
}

INLINE bool prepare(struct allocation_key key, __u64 address, __u64 size, __u64 place,
		    __u64 time_ns)
{
	__u64 key_bits;

	__builtin_memcpy(&key_bits, &key, sizeof(key));
	return prepare_event(key_bits, address, size, place, time_ns);
}

INLINE __u64 *unknown_free_of(struct watch_slot *slot, __u64 address)
{
	__u64 index = address * HASH_MULTIPLIER >> 32;

	barrier_var(index);
	return &slot->unknown_frees[index % UNKNOWN_FREES_COUNT];
}

/* An address that is handed out has been freed before, whether or not that was seen. */
INLINE bool begin_block(struct allocation_cookie cookie, __u64 address, __u64 size, __u64 place,
			__u64 time_ns)
{
	struct watch_slot *slot = slot_numbered(cookie.slot);
	struct allocation_key key = { NEWS_ALLOCATED, cookie.slot, .origin = cookie.origin };
	__u64 *unknown_free = unknown_free_of(slot, address);

	if (!slot->thins && *unknown_free == address) {
		key.replaces = true;
		*unknown_free = 0;
	}
	end_block(cookie.slot, address, time_ns);
	return slot->records_blocks && prepare(key, address, size, place, time_ns);
}

/* Whether the thread is still inside a call. It may have left by an exception, or unseen. */
INLINE bool is_inside(const struct call *call, const struct pt_regs *regs, __u64 sp)
{
	if (!call->sp || call->has_returned || call->sp - sp >= NESTED_MAX_BYTES ||
	    call->window != slot_numbered(call->cookie.slot)->window)
		return false;
	if (call->cookie.uses_trampoline)
		return bpf_get_current_task_btf()->utask->depth;
	/* At the same depth, the call has jumped here, and this one takes its place. */
	return call->sp != sp && is_within_call(CURRENT_TASK, regs, call->sp, call->return_address);
}

INLINE void read_mapping_arguments(struct pt_regs *regs, struct call *call)
{
	if (call->cookie.role == ROLE_REMAPS) {
		call->pointer = argument(regs, 0);
		call->old_size = argument(regs, 1);
		call->size = argument(regs, 2);
		call->is_memory = call->is_private = true;
		return;
	}
	__u64 flags = argument(regs, 3);

	call->size = argument(regs, 1);
	call->pointer = flags & MAP_FLAG_FIXED ? argument(regs, 0) : 0;
	call->old_size = call->size;
	call->is_private = !!(flags & MAP_FLAG_PRIVATE);
	call->is_memory = (flags & MAP_FLAG_ANONYMOUS) && (argument(regs, 2) & PROTECTION_WRITE);
}

__attribute__((noinline)) int enter_call(struct pt_regs *regs, __u64 cookie_bits, __u64 now_ns)
{
	struct allocation_cookie cookie = allocation_cookie_unpack(cookie_bits);
	struct thread *thread = thread_calls();

	/* A spare state would be gone before the call returns. */
	if (!thread || thread_calls_spare()) {
		count_lost(LOSS_THREAD_STATE);
		return 0;
	}
	struct call *call = cookie.role >= ROLE_MAPS ? &thread->mapper : &thread->allocator;
	__u64 sp = stack_pointer(regs) + cookie.pushed_words * sizeof(__u64);

	if (is_inside(call, regs, sp))
		return 0;
	*call = (struct call){ .sp = sp,
			       .return_address = read_return_address(CURRENT_TASK, regs, sp),
			       .start_ns = now_ns,
			       .cookie = cookie,
			       .window = slot_numbered(cookie.slot)->window };
	if (cookie.role >= ROLE_MAPS) {
		read_mapping_arguments(regs, call);
		return 0;
	}
	call->size = argument(regs, cookie.size_argument);
	if (cookie.count_argument != NO_ARGUMENT)
		call->size *= argument(regs, cookie.count_argument);
	if (cookie.pointer_argument != NO_ARGUMENT)
		call->pointer = argument(regs, cookie.pointer_argument);
	if (cookie.role == ROLE_RESIZES)
		call->old_born_ns = untrack(cookie.slot, call->pointer);
	return 0;
}

INLINE bool leave_allocator(const struct call *call, __u64 result, __u64 now_ns)
{
	struct allocation_cookie cookie = call->cookie;

	if (cookie.role == ROLE_STORES)
		result = (__u32)result ? 0 : peek_word(CURRENT_TASK, call->pointer);
	/* A resize that fails leaves the old block as it was. */
	if (call->old_born_ns && !result && call->size)
		track(cookie.slot, call->pointer, call->old_born_ns);
	else if (call->old_born_ns)
		send_news(NEWS_FREED, cookie.slot, call->pointer, 0, call->start_ns);
	return result && begin_block(cookie, result, call->size,
				     call->return_address ^ call->sp << 20, now_ns);
}

INLINE bool leave_mapper(const struct call *call, __u64 result, bool is_nested, __u64 now_ns)
{
	struct allocation_key key = { call->cookie.role == ROLE_MAPS ? NEWS_MAPPED : NEWS_REMAPPED,
				      call->cookie.slot, call->cookie.origin,
				      .is_nested = is_nested, .is_private = call->is_private };

	if (result >= -(__u64)ERRNO_MAX)
		return false;
	if (call->pointer)
		send_news(NEWS_UNMAPPED, key.slot, call->pointer, call->old_size, call->start_ns);
	return call->is_memory && slot_numbered(key.slot)->records_mappings &&
	       prepare(key, result, call->size, 0, now_ns);
}

/* Returns whether there is an event in the scratch. */
__attribute__((noinline)) int leave_call(struct pt_regs *regs, __u64 cookie_bits, __u64 now_ns)
{
	struct allocation_cookie cookie = allocation_cookie_unpack(cookie_bits);
	struct thread *thread = thread_calls();
	/* The trampoline runs after the return has popped its address. */
	__u64 sp =
		stack_pointer(regs) - (cookie.trap == TRAP_TRAMPOLINE ? ARCH_CALL_PUSH_BYTES : 0);

	if (!thread)
		return false;
	struct call *call = cookie.role >= ROLE_MAPS ? &thread->mapper : &thread->allocator;

	if (call->sp != sp || call->has_returned ||
	    call->cookie.uses_trampoline != (cookie.trap == TRAP_TRAMPOLINE))
		return false;
	call->has_returned = true;
	if (cookie.role >= ROLE_MAPS)
		return leave_mapper(call, return_value(regs),
				    is_inside(&thread->allocator, regs, sp), now_ns);
	/* A call that began in an earlier window has lost its return, and this is another's. */
	return call->window == slot_numbered(cookie.slot)->window &&
	       leave_allocator(call, return_value(regs), now_ns);
}

/* For the probes that need no return. Returns whether there is an event in the scratch. */
__attribute__((noinline)) int handle_at_once(struct pt_regs *regs, __u64 cookie_bits, __u64 now_ns)
{
	struct allocation_cookie cookie = allocation_cookie_unpack(cookie_bits);
	struct watch_slot *slot = slot_numbered(cookie.slot);
	__u64 place = program_counter(regs) ^ stack_pointer(regs) << 20, address;

	switch (cookie.role) {
	case ROLE_FREES:
		address = argument(regs, cookie.pointer_argument);
		if (follows_blocks && address && !end_block(cookie.slot, address, now_ns) &&
		    !slot->thins) {
			__sync_fetch_and_add(&slot->untracked_frees, 1);
			*unknown_free_of(slot, address) = address;
		}
		return false;
	case ROLE_UNMAPS:
		send_news(NEWS_UNMAPPED, cookie.slot, argument(regs, 0), argument(regs, 1), now_ns);
		return false;
	case ROLE_HANDS_OUT:
		address = read_register(regs, cookie.block_register);
		__u64 pool = address >> cookie.pool_bits << cookie.pool_bits;
		__u64 class = (__u32)peek_word(CURRENT_TASK, pool + cookie.class_at);

		return begin_block(cookie, address, (class + 1) << cookie.step_bits, place, now_ns);
	default:
		return slot->records_blocks &&
		       prepare((struct allocation_key){ NEWS_COUNTED, cookie.slot,
							.origin = cookie.origin },
			       read_register(regs, cookie.class_register),
			       read_register(regs, cookie.size_register), place, now_ns);
	}
}

/* Sends the event in the scratch. It runs after the functions above and not inside them, so that
 * their stack frames do not add to those of the readers. */
__attribute__((noinline)) int send_prepared(int is_return, int is_mapping)
{
	struct scratch *scratch = thread_scratch();
	struct thread *thread = thread_calls();

	if (!scratch || !thread)
		return false;
	struct source_context source = { !is_return ? NULL :
					 is_mapping ? &thread->mapper :
						      &thread->allocator };

	return send_event(scratch, &source, scratch->event.time_ns);
}

/* No other thread can know the block yet, so its free cannot come before this. */
NOINLINE void track_sent(__u8 slot)
{
	struct scratch *scratch = thread_scratch();

	if (!scratch || track(slot, scratch->event.depth, scratch->event.time_ns))
		return;
	count_lost(LOSS_THREAD_STATE);
	send_news(NEWS_FREED, slot, scratch->event.depth, 0, scratch->event.time_ns);
}

NOINLINE void release_spare_states(void)
{
	thread_calls_release();
	thread_scratch_release();
}

INLINE void handle(struct pt_regs *regs, __u64 cookie_bits, __u64 now_ns)
{
	struct allocation_cookie cookie = allocation_cookie_unpack(cookie_bits);
	bool has_event = false;

	if (cookie.is_return)
		has_event = leave_call(regs, cookie_bits, now_ns);
	else if (cookie.role <= ROLE_RESIZES || cookie.role == ROLE_MAPS ||
		 cookie.role == ROLE_REMAPS)
		enter_call(regs, cookie_bits, now_ns);
	else
		has_event = handle_at_once(regs, cookie_bits, now_ns);
	if (has_event && send_prepared(cookie.is_return, cookie.role >= ROLE_MAPS) &&
	    follows_blocks && cookie.role <= ROLE_HANDS_OUT)
		track_sent(cookie.slot);
	if (has_spare_states)
		release_spare_states();
}

NOINLINE void count_probe(__u64 cookie_bits, __u64 start_ns)
{
	struct allocation_cookie cookie = allocation_cookie_unpack(cookie_bits);
	struct watch_slot *slot = slot_numbered(cookie.slot);
	struct probe_counts *counts =
		&slot->counts[cookie.is_pacer ? SET_PACERS : set_of_role(cookie.role)];
	__u64 trap = cookie.trap;

	if (slot->wants_mark) {
		slot->wants_mark = false;
		send_news(NEWS_MARK, cookie.slot, 0, 0, start_ns);
	}
	slot->place_hits[cookie.place]++;
	barrier_var(trap);
	if (trap < TRAP_KIND_COUNT)
		__sync_fetch_and_add(&counts->traps[trap], 1);
	__u64 spent_ns = bpf_ktime_get_ns() - start_ns;

	__sync_fetch_and_add(&counts->program_ns,
			     spent_ns > PROGRAM_MAX_NS ? PROGRAM_USUAL_NS : spent_ns);
}

SEC("uprobe.s")
int on_probe(struct pt_regs *regs)
{
	keep_own_stack(regs);
	__u64 now_ns = bpf_ktime_get_ns(), cookie_bits = bpf_get_attach_cookie(regs);

	if (is_wanted())
		handle(regs, cookie_bits, now_ns);
	count_probe(cookie_bits, now_ns);
	return 0;
}

/* A child inherits its parent's breakpoints, and the loader must take them out. */
SEC("tp_btf/task_newtask")
int on_fork(__u64 *arguments)
{
	if (!(arguments[1] & CLONE_FLAG_VM) && is_wanted())
		__sync_fetch_and_add(&fork_counts[current_pid() % FORK_COUNTER_COUNT], 1);
	return 0;
}
