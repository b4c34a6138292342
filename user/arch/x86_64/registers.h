/* SPDX-License-Identifier: BSD-2-Clause */
/* The constants of x86-64 that both the loader and BPF programs need. Include it as "arch.h". */
#pragma once

#define ARCH_IS_X86_64 1

/* Numbered as DWARF numbers them. */
enum arch_register {
	REG_AX,
	REG_DX,
	REG_CX,
	REG_BX,
	REG_SI,
	REG_DI,
	REG_FP,
	REG_SP,
	REG_8,
	REG_9,
	REG_10,
	REG_11,
	REG_12,
	REG_13,
	REG_14,
	REG_15,
	REG_PC,
	REG_COUNT,
};

/* A call lowers the stack pointer by this much, to push the return address. */
#define ARCH_CALL_PUSH_BYTES 8
/* A function may keep data this far below its stack pointer. */
#define ARCH_RED_ZONE_BYTES 128

/* Where the thread pointer leads to the C library's vector of thread-local blocks, which has one
 * block for each file. */
#define ARCH_TLS_VECTOR_AT 8
/* Thread-local variables lie on this side of the thread pointer, and the C library's own control
 * block lies on the other. */
#define ARCH_TLS_DIRECTION (-1)
/* How far the thread pointer may lie above the start of that block, which is the pthread_t. */
#define ARCH_THREAD_BLOCK_MAX_BYTES 0
/* No address in user space has a higher bit than these. */
#define ARCH_USER_ADDRESS_BITS 47

/* When a signal interrupts a system call, its tracepoint may show a program counter that is this
 * much lower than the one which its handler returns to. */
#define ARCH_SIGNAL_REWIND_BYTES 0

#define ARCH_INSN_ALIGNMENT 1
#define ARCH_INSN_MAX_BYTES 15
#define ARCH_BREAKPOINT_BYTES 1
#define X86_BREAKPOINT_OPCODE 0xcc

/* Marks the system calls of the x32 ABI in the ids of syscall_id.h. */
#define SYSCALL_IS_X32 0x8000U

/* A hex digit for each argument, and not an array, so that the verifier can work out the answer. */
static inline enum arch_register x86_syscall_register(_Bool is_32_bit, unsigned int argument)
{
#define SIX(a, b, c, d, e, f) ((a) | (b) << 4 | (c) << 8 | (d) << 12 | (e) << 16 | (f) << 20)
	unsigned long long digits = is_32_bit ?
					    SIX(REG_BX, REG_CX, REG_DX, REG_SI, REG_DI, REG_FP) :
					    SIX(REG_DI, REG_SI, REG_DX, REG_10, REG_8, REG_9);
#undef SIX

	return (enum arch_register)(digits >> 4 * argument & 15);
}
