/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Copies the live part of the user stack into a ring record. A reservation cannot shrink, so we
 * decide the extent first; and one absent page fails a whole read, so we copy by pages.
 */
#pragma once

#include "machine.h"

/* How far below its top we still take a stack pointer to be in that stack. */
#define STACK_MAX_DEPTH (256ULL << 20)
#define THREAD_STACK_USUAL_DEPTH (64ULL << 10)
#define SMALL_WINDOW_BYTES 256
#define PENDING_RETURNS_MAX_COUNT 64

struct stack_plan {
	struct stack_extent pieces[2];
	__u64 resume_pc; /* if not 0, it belongs just below the second piece's stack pointer */
	__u32 flags;
	__u32 kernel_frame_room;
};

static long note_mapping_end(struct task_struct *task, struct vm_area_struct *mapping, __u64 *end)
{
	/* A stack that has overflowed points into its guard. */
	if (mapping->vm_flags & VM_READ_OR_WRITE)
		*end = mapping->vm_end;
	return 0;
}

/* The kernel does not know where a stack ends, but its owner leaves signs. */
NOINLINE __u64 find_stack_top(subject_t subject, __u64 sp)
{
	struct task_struct *task = task_of(subject);
	__u64 first_sp = BPF_CORE_READ(task, mm, start_stack) + 16, thread = thread_pointer(task);
	__u64 top = ~0ULL, bounds[2];

	if (first_sp - sp <= STACK_MAX_DEPTH)
		return first_sp;
	/* A goroutine starts with its stack's bounds. */
	if (!peek(subject, bounds, sizeof(bounds), possible_goroutine(subject)) &&
	    bounds[0] <= sp && sp < bounds[1] && bounds[1] - bounds[0] <= STACK_MAX_DEPTH &&
	    !((bounds[1] - bounds[0]) & (bounds[1] - bounds[0] - 1)) && !(bounds[1] & 1023))
		return bounds[1];
	/* glibc and musl put a thread's own block just above its stack. */
	if (thread - sp <= THREAD_STACK_USUAL_DEPTH)
		return thread;
	bpf_find_vma(task, sp, note_mapping_end, &top, 0);
	return thread > sp && thread < top ? thread : top;
}

INLINE void plan_piece(struct stack_plan *plan, int index, __u64 sp, __u64 top)
{
	__u64 address = sp - ARCH_RED_ZONE_BYTES, size = top - address;

	if (size > settings.stack_max_bytes) {
		size = settings.stack_max_bytes;
		plan->flags |= STACK_CLIPPED;
	}
	plan->pieces[index] = (struct stack_extent){ address, size };
}

VERIFIED_ONCE int plan_stack(struct stack_plan *plan, subject_t subject)
{
	struct task_struct *task = task_of(subject);
	__u64 sp = user_registers(task)->sp;

	if (!plan)
		return 0;
	/* During exec, the new address space has no code until the very end. */
	if ((task->flags & (PF_KTHREAD | PF_IO_WORKER)) || !BPF_CORE_READ(task, mm, end_code) ||
	    !sp) {
		plan->flags = STACK_NO_USER;
		return 0;
	}
	__u64 alternate = task->sas_ss_sp, alternate_size = task->sas_ss_size;

	if (sp - alternate < alternate_size) {
		plan_piece(plan, 0, sp, alternate + alternate_size);
		sp = interrupted_sp(subject, alternate + alternate_size);
	}
	if (sp)
		plan_piece(plan, 1, sp, find_stack_top(subject, sp));
	return 0;
}

INLINE __u64 planned_sp(const struct stack_plan *plan)
{
	return plan->pieces[1].address + ARCH_RED_ZONE_BYTES;
}

/* Ruby keeps a megabyte of its own near the root of a thread's stack. */
VERIFIED_ONCE int plan_around(struct stack_plan *plan, const struct stack_extent *gap,
			      subject_t subject)
{
	if (!plan || !gap || !plan->pieces[1].size)
		return 0;
	__u64 sp = planned_sp(plan), end = gap->address + gap->size;

	if (gap->address - sp > STACK_MAX_DEPTH)
		return 0;
	__u64 top = find_stack_top(subject, sp);

	if (end > top)
		return 0;
	/* A signal handler's stack may have the other piece. */
	plan->flags = plan->pieces[0].size ? plan->flags | STACK_CLIPPED : 0;
	plan_piece(plan, 1, sp, gap->address);
	if (!plan->pieces[0].size)
		plan_piece(plan, 0, end, top);
	return 0;
}

/* We write through windows of a fixed size, and even the last must lie inside the record. */
INLINE __u32 stack_record_bytes(const struct stack_plan *plan)
{
	return sizeof(struct stack_record) + plan->kernel_frame_room * sizeof(__u64) +
	       plan->pieces[0].size + plan->pieces[1].size + SMALL_WINDOW_BYTES;
}

struct stack_copy {
	struct bpf_dynptr record;
	subject_t subject;
	struct stack_extent rest; /* what is left to copy; afterwards, the thread's own stack */
	__u64 offset; /* in the record, of rest */
	__u64 has_holes;
	struct return_instance *pending_return;
	__u64 trampoline;
};

INLINE long copy_through(struct stack_copy *copy, void *window, __u64 window_bytes)
{
	__u64 size = ARCH_PAGE_BYTES - copy->rest.address % ARCH_PAGE_BYTES;

	if (size > copy->rest.size)
		size = copy->rest.size;
	barrier_var(size); /* or clang drops the bound that the verifier needs */
	if (size > window_bytes)
		size = window_bytes;
	copy->has_holes |= peek(copy->subject, window, size, copy->rest.address);
	copy->offset += size;
	copy->rest.address += size;
	copy->rest.size -= size;
	return !copy->rest.size;
}

static long copy_page(__u32 index, struct stack_copy *copy)
{
	void *window = bpf_dynptr_data(&copy->record, copy->offset, ARCH_PAGE_BYTES);

	if (window)
		return copy_through(copy, window, ARCH_PAGE_BYTES);
	window = bpf_dynptr_data(&copy->record, copy->offset, SMALL_WINDOW_BYTES);
	return window ? copy_through(copy, window, SMALL_WINDOW_BYTES) : 1;
}

/* The slot in the copy that holds the word at address, or NULL. */
INLINE __u64 *copied_word(struct stack_copy *copy, __u64 address)
{
	__u64 inside = address - copy->rest.address;

	return inside < copy->rest.size ? bpf_dynptr_data(&copy->record, copy->offset + inside, 8) :
					  NULL;
}

/* A return probe, ours or another tool's, hides the caller behind the kernel's trampoline. */
static long restore_caller(__u32 index, struct stack_copy *copy)
{
	struct return_instance *pending = copy->pending_return;

	if (!pending)
		return 1;
	__u64 *slot = copied_word(copy, BPF_CORE_READ(pending, stack));

	if (slot && *slot == copy->trampoline)
		*slot = BPF_CORE_READ(pending, orig_ret_vaddr);
	copy->pending_return = BPF_CORE_READ(pending, next);
	return 0;
}

INLINE void restore_callers(struct stack_copy *copy, struct task_struct *task)
{
	if (!bpf_core_field_exists(task->utask))
		return;
	copy->pending_return = BPF_CORE_READ(task, utask, return_instances);
	if (!copy->pending_return)
		return;
	copy->trampoline = BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr);
	bpf_loop(PENDING_RETURNS_MAX_COUNT, restore_caller, copy, 0);
}

/* Fills the stack record at copy->offset. */
INLINE struct stack_record *copy_stack(struct stack_copy *copy, const struct stack_plan *plan)
{
	struct stack_record *stack = bpf_dynptr_data(&copy->record, copy->offset, sizeof(*stack));
	struct task_struct *task = task_of(copy->subject);
	const struct pt_regs *regs = user_registers(task);

	if (!stack)
		return NULL;
	copy->offset += sizeof(*stack) + plan->kernel_frame_room * sizeof(__u64);
	/* Some verifiers would trace a range that they know through every round of the loop. */
	copy->offset += control.zero;
	copy->has_holes = control.zero;
	for (int i = 0; i < 2; i++) {
		stack->pieces[i] = copy->rest = plan->pieces[i];
		bpf_loop(copy->rest.size / SMALL_WINDOW_BYTES + 3, copy_page, copy, 0);
	}
	copy->rest = plan->pieces[1];
	copy->offset -= copy->rest.size;
	restore_callers(copy, task);
	__u64 *resume_slot = copied_word(copy, copy->rest.address + ARCH_RED_ZONE_BYTES - 8);

	if (resume_slot && plan->resume_pc)
		*resume_slot = plan->resume_pc;
	copy_registers(stack->registers, regs);
	peek(copy->subject, stack->next_code, sizeof(stack->next_code), regs->ip);
	stack->exit_word = (__u64)BPF_CORE_READ(task, clear_child_tid);
	stack->syscall = syscall_in_progress(task);
	stack->own_tid = task_own_id(task);
	stack->first_sp = BPF_CORE_READ(task, mm, start_stack);
	stack->flags = plan->flags | (copy->has_holes ? STACK_HAS_HOLES : 0) | stack_flags_of(regs);
	stack->kernel_frame_room = plan->kernel_frame_room;
	stack->kernel_frame_count = 0;
	return stack;
}
