/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What BPF programs know of x86-64. They include it as "machine.h". */
#pragma once

#include "subject.h"

#define USER32_CS 0x23
#define SYSCALL_INSN_BYTES 2
#define SYSCALL_RT_SIGRETURN 15
#define SYSCALL_CLONE 56
#define SYSCALL_EXECVE 59
#define SYSCALL_FUTEX 202
#define SYSCALL_EXECVEAT 322
#define SYSCALL_CLONE3 435
#define SYSCALL_FUTEX_WAITV 449
#define SYSCALL_FUTEX_WAIT 455
#define SYSCALL_32_FUTEX 240
#define SYSCALL_32_FUTEX_TIME64 422
#define X32_SYSCALL_BIT 0x40000000
#define TS_COMPAT 2

/* Where the kernel builds a signal frame: the FPU state at the top, and the frame below it. */
#define FPU_STATE_ALIGNMENT 64
#define FPU_STATE_MIN_BYTES 512
#define FPU_STATE_MAX_BYTES 12288
#define CONTEXT_BELOW_FPU_STATE 408
#define CONTEXT_SP_AT 120
#define CONTEXT_FPU_STATE_AT 184

/* A tracepoint that fires in the interrupt with which a CPU runs its irq_work. */
#define IRQ_WORK_TRACEPOINT "irq_work_entry"
/* In how many places on the stack a function may have its return address. */
#define RETURN_SLOT_COUNT 1

/* The stable ABI. */

struct pt_regs {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__u64 orig_ax, ip, cs, flags, sp, ss;
};

struct bpf_perf_event_data {
	struct pt_regs regs;
	__u64 sample_period;
	__u64 addr;
};

/* The members of the kernel's structures that only this architecture has. CO-RE finds their
 * places, and ignores what follows three underscores in a name. */

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct thread_struct {
	unsigned long fsbase;
};

struct thread_info___x86 {
	__u32 status;
};

struct task_struct___x86 {
	struct thread_info___x86 thread_info;
	struct thread_struct thread;
};

#pragma clang attribute pop

INLINE struct task_struct___x86 *x86_task(struct task_struct *task)
{
	return (void *)task;
}

/* The registers that the task will return to user space with. */
INLINE const struct pt_regs *user_registers(struct task_struct *task)
{
	return (const void *)bpf_task_pt_regs(task);
}

INLINE void copy_registers(__u64 *out, const struct pt_regs *regs)
{
	out[REG_AX] = regs->ax;
	out[REG_DX] = regs->dx;
	out[REG_CX] = regs->cx;
	out[REG_BX] = regs->bx;
	out[REG_SI] = regs->si;
	out[REG_DI] = regs->di;
	out[REG_FP] = regs->bp;
	out[REG_SP] = regs->sp;
	out[REG_8] = regs->r8;
	out[REG_9] = regs->r9;
	out[REG_10] = regs->r10;
	out[REG_11] = regs->r11;
	out[REG_12] = regs->r12;
	out[REG_13] = regs->r13;
	out[REG_14] = regs->r14;
	out[REG_15] = regs->r15;
	/* Nothing follows this system call, so the address after it is in no function. */
	out[REG_PC] = regs->ip - (regs->orig_ax == SYSCALL_RT_SIGRETURN ? SYSCALL_INSN_BYTES : 0);
}

/* What the registers say of a stack that cannot be unwound as usual. */
INLINE __u32 stack_flags_of(const struct pt_regs *regs)
{
	if ((__u16)regs->cs == USER32_CS)
		return STACK_32_BIT;
	if (regs->orig_ax == SYSCALL_EXECVE || regs->orig_ax == SYSCALL_EXECVEAT)
		return STACK_IN_EXEC;
	return (regs->orig_ax == SYSCALL_CLONE || regs->orig_ax == SYSCALL_CLONE3) && !regs->ax ?
		       STACK_NEW_THREAD :
		       0;
}

/* A 64-bit process can make 32-bit calls too, so it is the call that tells, and not the process. */
INLINE __u32 syscall_id(struct task_struct *task, __u32 number)
{
	__u32 table = x86_task(task)->thread_info.status & TS_COMPAT ? SYSCALL_IS_32_BIT : 0;

	if (!table && (number & ~SYSCALL_NUMBER_MASK) == X32_SYSCALL_BIT)
		return SYSCALL_IS_X32 | (number & SYSCALL_NUMBER_MASK);
	return table | (number < SYSCALL_NUMBER_MASK ? number : SYSCALL_NUMBER_MASK);
}

INLINE __u32 syscall_in_progress(struct task_struct *task)
{
	__s64 number = (__s64)user_registers(task)->orig_ax;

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
	return *(const volatile __u64 *)&regs->cs & 3;
}

INLINE __u64 program_counter(const struct pt_regs *regs)
{
	return regs->ip;
}

INLINE __u64 stack_pointer(const struct pt_regs *regs)
{
	return regs->sp;
}

/* number is an enum arch_register. The verifier allows reads of a context only at fixed offsets,
 * and a helper would cost more than all these tests. */
INLINE __u64 register_value(const struct pt_regs *regs, __u8 number)
{
	__u64 value;

#define TRY(wanted, name)                                                                 \
	if (number == (wanted)) {                                                         \
		asm volatile("%0 = *(u64 *)(%1 + %2)"                                     \
			     : "=r"(value)                                                \
			     : "r"(regs), "i"(__builtin_offsetof(struct pt_regs, name))); \
		return value;                                                             \
	}
	TRY(REG_DI, di);
	TRY(REG_SI, si);
	TRY(REG_DX, dx);
	TRY(REG_AX, ax);
	TRY(REG_CX, cx);
	TRY(REG_BX, bx);
	TRY(REG_FP, bp);
	TRY(REG_SP, sp);
	TRY(REG_8, r8);
	TRY(REG_9, r9);
	TRY(REG_10, r10);
	TRY(REG_11, r11);
	TRY(REG_12, r12);
	TRY(REG_13, r13);
	TRY(REG_14, r14);
	TRY(REG_15, r15);
#undef TRY
	return 0;
}

INLINE __u64 return_value(const struct pt_regs *regs)
{
	return register_value(regs, REG_AX);
}

INLINE __u64 syscall_argument(const struct pt_regs *regs, __u32 id, __u8 argument)
{
	return id & SYSCALL_IS_32_BIT ?
		       (__u32)register_value(regs, x86_syscall_register(true, argument)) :
		       register_value(regs, x86_syscall_register(false, argument));
}

/* Below, entry_sp is the stack pointer at a function's first instruction. */

/* One of the RETURN_SLOT_COUNT places where that function's return address may lie. */
INLINE __u64 return_address_slot(__u64 entry_sp, __u32 index)
{
	return entry_sp;
}

/* The one that was saved may have been signed. */
INLINE bool is_same_return_address(__u64 saved, __u64 address)
{
	return saved == address;
}

/* Changes the return address that a copy of the registers holds, if it holds that one. */
INLINE void replace_link_register(__u64 *registers, __u64 old_address, __u64 new_address)
{
}

/* Of a thread that is in a function's prologue, or about to leave the function. */
INLINE __u64 read_return_address(subject_t subject, const struct pt_regs *regs, __u64 entry_sp)
{
	return peek_word(subject, entry_sp);
}

/* Whether a thread that is in a prologue is still within an earlier call of another function. */
INLINE bool is_within_call(subject_t subject, const struct pt_regs *regs, __u64 entry_sp,
			   __u64 return_address)
{
	return peek_word(subject, entry_sp) == return_address;
}

/* Makes a copy of the registers and the stack look as they did at a function's entry. slot is the
 * copy of the first return_address_slot(), or NULL. */
INLINE void rewind_to_entry(__u64 *registers, __u64 *slot, __u64 function, __u64 entry_sp,
			    __u64 return_address)
{
	if (slot)
		*slot = return_address;
	registers[REG_SP] = entry_sp;
	registers[REG_PC] = function;
}

INLINE bool has_breakpoint_at(subject_t subject, __u64 address)
{
	return (__u8)peek_word(subject, address) == X86_BREAKPOINT_OPCODE;
}

/* 0 if it is not known. */
INLINE __u64 thread_pointer(struct task_struct *task)
{
	return x86_task(task)->thread.fsbase;
}

/* An address in the C library's control block of the thread, which starts at its pthread_t. */
INLINE __u64 thread_block(struct task_struct *task)
{
	return thread_pointer(task);
}

struct signal_search {
	subject_t subject;
	__u64 top, interrupted_sp;
};

static long try_signal_frame(__u32 index, struct signal_search *search)
{
	__u64 fpu_state = ((search->top - FPU_STATE_MIN_BYTES) / FPU_STATE_ALIGNMENT - index) *
			  FPU_STATE_ALIGNMENT;
	__u64 context = fpu_state - CONTEXT_BELOW_FPU_STATE;

	if (peek_word(search->subject, context + CONTEXT_FPU_STATE_AT) != fpu_state)
		return 0;
	search->interrupted_sp = peek_word(search->subject, context + CONTEXT_SP_AT);
	return 1;
}

/*
 * The stack pointer that the first handler on an alternate stack interrupted, or 0. The size of the
 * FPU state varies, but the frame points at it, so we can tell when we have found the frame.
 */
INLINE __u64 interrupted_sp(subject_t subject, __u64 alternate_top)
{
	struct signal_search search = { .subject = subject, .top = alternate_top };

	bpf_loop(FPU_STATE_MAX_BYTES / FPU_STATE_ALIGNMENT, try_signal_frame, &search, 0);
	return search.interrupted_sp;
}
