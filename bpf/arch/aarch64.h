/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What BPF programs know of AArch64. They include it as "machine.h", and x86_64.h says what each
 * function is for.
 */
#pragma once

#include "subject.h"

#define PSTATE_EXCEPTION_LEVEL 0xf
#define PSTATE_32_BIT 0x10
#define SP_OF_32_BIT 13
#define SYSCALL_FUTEX 98
#define SYSCALL_CLONE 220
#define SYSCALL_EXECVE 221
#define SYSCALL_EXECVEAT 281
#define SYSCALL_CLONE3 435
#define SYSCALL_FUTEX_WAITV 449
#define SYSCALL_FUTEX_WAIT 455
#define SYSCALL_32_FUTEX 240
#define SYSCALL_32_FUTEX_TIME64 422

/* The kernel puts a frame record at the top of a signal stack, and its struct rt_sigframe below. */
#define SIGNAL_FRAME_MIN_BYTES 4688
#define SIGNAL_FRAME_MAX_EXTRA_BYTES 16384
#define SIGNAL_FRAME_ALIGNMENT 16
#define SIGNAL_STACK_AT 144
#define SIGNAL_STACK_SIZE_AT 160

/* No kernel has fewer address bits, so these are never part of a signature. */
#define UNSIGNED_BITS ((1ULL << 36) - 1)
#define FRAME_RECORDS_MAX_COUNT 8

#define IRQ_WORK_TRACEPOINT "ipi_entry"
/* A function may save the link register anywhere in its frame. We look through this much of it. */
#define RETURN_SLOT_COUNT 512

/* The stable ABI. The verifier knows a probe's context by its name, which here is another. */

#define pt_regs user_pt_regs

struct pt_regs {
	__u64 x[31], sp, pc, pstate;
};

/* The kernel's own struct pt_regs has always started like this. */
struct saved_registers {
	struct pt_regs user;
	__u64 orig_x0;
	__s32 syscallno;
};

struct bpf_perf_event_data {
	struct pt_regs regs;
	__u64 sample_period;
	__u64 addr;
};

/* CO-RE finds these members, and ignores what follows three underscores in a name. */

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct thread_struct {
	struct {
		unsigned long tp_value;
	} uw;
};

struct task_struct___a64 {
	struct thread_struct thread;
	void *robust_list;
};

/* Linux 7.3 keeps that list here. */
struct task_struct___futex {
	struct futex_sched_data {
		void *robust_list;
	} futex;
};

#pragma clang attribute pop

INLINE const struct pt_regs *user_registers(struct task_struct *task)
{
	return (const void *)bpf_task_pt_regs(task);
}

/* Only for what user_registers() has returned. */
INLINE const struct saved_registers *a64_saved(const struct pt_regs *regs)
{
	return (const void *)regs;
}

INLINE void copy_registers(__u64 *out, const struct pt_regs *regs)
{
	bpf_probe_read_kernel(out, REG_COUNT * sizeof(*out), regs);
	if (regs->pstate & PSTATE_32_BIT)
		out[REG_SP] = regs->x[SP_OF_32_BIT];
	/* Nothing follows this system call, so the address after it is in no function. */
	if (a64_saved(regs)->syscallno == A64_SYSCALL_RT_SIGRETURN)
		out[REG_PC] -= ARCH_INSN_MAX_BYTES;
}

INLINE __u32 stack_flags_of(const struct pt_regs *regs)
{
	__s32 call = a64_saved(regs)->syscallno;

	if (regs->pstate & PSTATE_32_BIT)
		return STACK_32_BIT;
	if (call == SYSCALL_EXECVE || call == SYSCALL_EXECVEAT)
		return STACK_IN_EXEC;
	return (call == SYSCALL_CLONE || call == SYSCALL_CLONE3) && !regs->x[0] ? STACK_NEW_THREAD :
										  0;
}

INLINE __u32 syscall_id(struct task_struct *task, __u32 number)
{
	return (user_registers(task)->pstate & PSTATE_32_BIT ? SYSCALL_IS_32_BIT : 0) |
	       (number < SYSCALL_NUMBER_MASK ? number : SYSCALL_NUMBER_MASK);
}

INLINE __u32 syscall_in_progress(struct task_struct *task)
{
	__s32 number = a64_saved(user_registers(task))->syscallno;

	return number < 0 ? SYSCALL_NONE : syscall_id(task, number);
}

INLINE bool is_futex_call(__u32 id)
{
	return id == SYSCALL_FUTEX || id == SYSCALL_FUTEX_WAITV || id == SYSCALL_FUTEX_WAIT ||
	       id == (SYSCALL_IS_32_BIT | SYSCALL_32_FUTEX) ||
	       id == (SYSCALL_IS_32_BIT | SYSCALL_32_FUTEX_TIME64);
}

INLINE bool is_user_mode(const struct pt_regs *regs)
{
	/* A context's registers may only be read whole. */
	return !(*(const volatile __u64 *)&regs->pstate & PSTATE_EXCEPTION_LEVEL);
}

INLINE __u64 program_counter(const struct pt_regs *regs)
{
	return regs->pc;
}

INLINE __u64 stack_pointer(const struct pt_regs *regs)
{
	return regs->sp;
}

/* The verifier allows direct reads of a context only at fixed offsets. */
INLINE __u64 register_value(const struct pt_regs *regs, __u8 number)
{
	__u64 value = 0, address;

	/* Or clang would move the context's own pointer, which the verifier forbids. */
	asm volatile("%0 = %1" : "=&r"(address) : "r"(regs));
	if (number < REG_COUNT)
		bpf_probe_read_kernel(&value, sizeof(value), (const __u64 *)address + number);
	return value;
}

INLINE __u64 return_value(const struct pt_regs *regs)
{
	return register_value(regs, REG_X0);
}

/* The result takes the place of the first argument, so the kernel keeps a copy of that. */
INLINE __u64 syscall_argument(const struct pt_regs *regs, __u32 id, __u8 argument)
{
	__u64 value = argument ? register_value(regs, argument) : a64_saved(regs)->orig_x0;

	return id & SYSCALL_IS_32_BIT ? (__u32)value : value;
}

INLINE __u64 return_address_slot(__u64 entry_sp, __u32 index)
{
	return entry_sp - sizeof(__u64) * (index + 1);
}

INLINE bool is_same_return_address(__u64 saved, __u64 address)
{
	return !((saved ^ address) & UNSIGNED_BITS);
}

INLINE void replace_link_register(__u64 *registers, __u64 old_address, __u64 new_address)
{
	if (is_same_return_address(registers[REG_LR], old_address))
		registers[REG_LR] = new_address;
}

INLINE __u64 read_return_address(subject_t subject, const struct pt_regs *regs, __u64 entry_sp)
{
	return register_value(regs, REG_LR);
}

/* The outer function has a frame record by now, as the ABI asks of any that calls. */
INLINE bool is_within_call(subject_t subject, const struct pt_regs *regs, __u64 entry_sp,
			   __u64 return_address)
{
	__u64 record[2] = { register_value(regs, REG_FP) };

	for (int i = 0; i < FRAME_RECORDS_MAX_COUNT && record[0] < entry_sp; i++)
		if (!peek(subject, record, sizeof(record), record[0]) &&
		    is_same_return_address(record[1], return_address))
			return true;
	return false;
}

INLINE void rewind_to_entry(__u64 *registers, __u64 *slot, __u64 function, __u64 entry_sp,
			    __u64 return_address)
{
	registers[REG_LR] = return_address;
	registers[REG_SP] = entry_sp;
	registers[REG_PC] = function;
}

INLINE bool has_breakpoint_at(subject_t subject, __u64 address)
{
	__u32 word = 0;

	peek(subject, &word, sizeof(word), address);
	return word == A64_UPROBE_BREAKPOINT;
}

/* It lies in the thread's control block, and glibc announces it before other code runs. */
INLINE __u64 a64_robust_list(struct task_struct *task)
{
	struct task_struct___a64 *older = (void *)task;
	struct task_struct___futex *newer = (void *)task;

	if (bpf_core_field_exists(older->robust_list))
		return (__u64)BPF_CORE_READ(older, robust_list);
	return bpf_core_field_exists(newer->futex) ?
		       (__u64)BPF_CORE_READ(newer, futex.robust_list) :
		       0;
}

/*
 * A program sets its thread pointer without the kernel, which saves it only when the thread leaves
 * its CPU. So until a new program has done that once, the kernel's copy is the old program's.
 */
INLINE __u64 thread_pointer(struct task_struct *task)
{
	__u64 saved = ((struct task_struct___a64 *)task)->thread.uw.tp_value;
	__u64 list = a64_robust_list(task);

	return !list || saved - list < ARCH_THREAD_BLOCK_MAX_BYTES ? saved : 0;
}

INLINE __u64 thread_block(struct task_struct *task)
{
	return a64_robust_list(task) ?: thread_pointer(task);
}

struct signal_search {
	subject_t subject;
	__u64 top, interrupted_sp;
};

static long try_signal_frame(__u32 index, struct signal_search *search)
{
	__u64 record = (search->top - 2 * sizeof(__u64)) & -SIGNAL_FRAME_ALIGNMENT;
	__u64 frame = record - SIGNAL_FRAME_MIN_BYTES - (__u64)index * SIGNAL_FRAME_ALIGNMENT;

	if (peek_word(search->subject, frame + SIGNAL_STACK_AT) +
			    peek_word(search->subject, frame + SIGNAL_STACK_SIZE_AT) !=
		    search->top ||
	    peek_word(search->subject, frame + A64_SIGNAL_REGISTERS_AT + sizeof(__u64) * REG_LR) !=
		    peek_word(search->subject, record + sizeof(__u64)))
		return 0;
	search->interrupted_sp = peek_word(search->subject, frame + A64_SIGNAL_REGISTERS_AT +
								    sizeof(__u64) * REG_SP);
	return 1;
}

/* Wide vectors make the frame larger. It describes the stack that it is on, so we can tell it. */
INLINE __u64 interrupted_sp(subject_t subject, __u64 alternate_top)
{
	struct signal_search search = { .subject = subject, .top = alternate_top };

	bpf_loop(SIGNAL_FRAME_MAX_EXTRA_BYTES / SIGNAL_FRAME_ALIGNMENT, try_signal_frame, &search,
		 0);
	return search.interrupted_sp;
}
