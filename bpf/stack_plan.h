/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Decides which memory to copy for a thread's stack. The loader unwinds from that copy, so it must
 * reach from the stack pointer up to the thread's first frame; and the target pays for each byte,
 * so it should reach no further.
 *
 * A thread can have frames in several places, and each becomes one piece of the copy. Take a
 * thread that runs a runtime's task on the task's own stack, has called C on the thread's stack,
 * and is now in a signal handler on an alternate stack:
 *
 *	PIECE_SIGNAL	from the stack pointer to the top of the alternate stack
 *	PIECE_THREAD	from the stack pointer that the signal interrupted to the thread's top
 *	PIECE_TASK	from the task's saved stack pointer to the top of its stack
 *
 * begin_plan() finds the first two from the registers. The readers then add what only a runtime
 * knows, such as the third. finish_plan() finds the tops that are still unknown, applies the limit
 * on size, and lists the pieces in the record.
 */
#pragma once

#include "machine.h"
#include "workspace.h"

/* How far below its top we still take a stack pointer to be in that stack. */
#define STACK_MAX_DEPTH (256ULL << 20)
#define THREAD_STACK_USUAL_DEPTH (64ULL << 10)

/* Fills in all of the record that describes the thread. */
VERIFIED_ONCE int begin_plan(struct workspace *space, subject_t subject)
{
	if (!settings.stack_max_bytes || !space)
		return 0;
	struct task_struct *task = task_of(subject);
	const struct pt_regs *regs = user_registers(task);
	struct stack_record *record = &space->record;
	struct stack_span *spans = space->plan.spans;

	__builtin_memset(&space->plan, 0, sizeof(space->plan));
	space->thread_pointer = thread_pointer(task);
	space->thread_block = thread_block(task);
	copy_registers(record->registers, regs);
	peek(subject, record->next_code, sizeof(record->next_code), program_counter(regs));
	record->exit_word = (__u64)BPF_CORE_READ(task, clear_child_tid);
	record->syscall = syscall_in_progress(task);
	record->own_tid = task_own_id(task);
	record->first_sp = BPF_CORE_READ(task, mm, start_stack);
	record->flags = stack_flags_of(regs);
	record->kernel_frame_count = record->readers = 0;
	__u64 sp = record->registers[REG_SP];

	/* During exec, the new address space has no code until the very end. */
	if ((task->flags & (PF_KTHREAD | PF_IO_WORKER)) || !BPF_CORE_READ(task, mm, end_code) ||
	    !sp || is_interrupt(subject)) {
		record->flags |= STACK_NO_USER;
		return 0;
	}
	if (sp - task->sas_ss_sp < task->sas_ss_size) {
		spans[PIECE_SIGNAL] =
			(struct stack_span){ sp, task->sas_ss_sp + task->sas_ss_size };
		sp = interrupted_sp(subject, spans[PIECE_SIGNAL].top);
	}
	spans[PIECE_THREAD].sp = sp;
	return 0;
}

static long note_mapping_end(struct task_struct *task, struct vm_area_struct *mapping, __u64 *end)
{
	/* A stack that has overflowed points into its guard. */
	if (mapping->vm_flags & VM_READ_OR_WRITE)
		*end = mapping->vm_end;
	return 0;
}

INLINE __u64 main_thread_top(const struct workspace *space)
{
	return space->record.first_sp + 16;
}

/*
 * The kernel does not record where a thread's stack ends. The main thread's ends where the process
 * began, and glibc and musl put any other thread's control block just above its stack. Failing
 * those, the end of the mapping will do.
 */
INLINE __u64 find_stack_top(const struct workspace *space, subject_t subject, __u64 sp)
{
	__u64 thread = space->thread_pointer, top = ~0ULL;

	if (main_thread_top(space) - sp <= STACK_MAX_DEPTH)
		return main_thread_top(space);
	if (thread - sp <= THREAD_STACK_USUAL_DEPTH)
		return thread;
	bpf_find_vma(task_of(subject), sp, note_mapping_end, &top, 0);
	return thread > sp && thread < top ? thread : top;
}

INLINE bool span_holds(const struct stack_span *span, __u64 address)
{
	return address - span->sp < span->top - span->sp;
}

/* If both spans are one stack, this keeps the one whose top is better known. */
INLINE void tell_task_from_thread(struct workspace *space)
{
	struct stack_span *thread = &space->plan.spans[PIECE_THREAD];
	struct stack_span *task = &space->plan.spans[PIECE_TASK];
	bool is_thread_stack =
		thread->top == space->thread_pointer || thread->top == main_thread_top(space);

	if (is_thread_stack && span_holds(thread, task->sp))
		task->sp = 0;
	else if (task->sp == thread->sp)
		thread->sp = 0;
}

INLINE void leave_out_skipped(struct stack_plan *plan)
{
	struct stack_span *thread = &plan->spans[PIECE_THREAD];

	if (plan->skipped.sp - thread->sp > STACK_MAX_DEPTH || plan->skipped.top > thread->top)
		return;
	plan->spans[PIECE_THREAD_ROOT] = (struct stack_span){ plan->skipped.top, thread->top };
	thread->top = plan->skipped.sp;
}

static long list_piece(__u32 index, struct workspace **holder)
{
	struct workspace *space = *holder;
	__u32 kind = index % PIECE_KIND_COUNT;
	const struct stack_span *span = &space->plan.spans[kind];
	__u64 address = span->sp - ARCH_RED_ZONE_BYTES, size = span->top - address;

	if (!span->sp)
		return 0;
	if (size > settings.stack_max_bytes) {
		size = settings.stack_max_bytes;
		space->record.flags |= STACK_CLIPPED;
	}
	space->record.pieces[space->copying.next++ % PIECE_KIND_COUNT] =
		(struct stack_extent){ address, size, kind };
	return 0;
}

VERIFIED_ONCE int finish_plan(struct workspace *space, subject_t subject)
{
	if (!settings.stack_max_bytes || !space)
		return 0;
	struct stack_span *thread = &space->plan.spans[PIECE_THREAD];

	if (thread->sp) {
		thread->top = thread->top ?: find_stack_top(space, subject, thread->sp);
		tell_task_from_thread(space);
		leave_out_skipped(&space->plan);
	}
	__builtin_memset(space->record.pieces, 0, sizeof(space->record.pieces));
	space->copying.next = 0;
	bpf_loop(PIECE_KIND_COUNT, list_piece, &space, 0);
	return 0;
}
