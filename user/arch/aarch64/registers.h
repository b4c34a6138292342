/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The constants of AArch64 that both the loader and BPF programs need. Include it as "arch.h".
 * ../x86_64/registers.h says what each means.
 */
#pragma once

#define ARCH_IS_AARCH64 1

/* Numbered as DWARF numbers them, and as instructions do. */
enum arch_register {
	REG_X0,
	REG_FP = 29,
	REG_LR,
	REG_SP,
	REG_PC,
	REG_COUNT,
};

#define REG_X(number) ((enum arch_register)(number))

#define ARCH_CALL_PUSH_BYTES 0
/* C keeps nothing below its stack pointer, but Go saves its frame pointer there. */
#define ARCH_RED_ZONE_BYTES 16

#define ARCH_TLS_VECTOR_AT 0
#define ARCH_TLS_DIRECTION 1
#define ARCH_THREAD_BLOCK_MAX_BYTES 4096
/* A kernel with 52 bits gives out higher addresses only to a program that asks for them. */
#define ARCH_USER_ADDRESS_BITS 48

#define ARCH_SIGNAL_REWIND_BYTES 4

#define ARCH_INSN_ALIGNMENT 4
#define ARCH_INSN_MAX_BYTES 4
#define ARCH_BREAKPOINT_BYTES 4
#define A64_UPROBE_BREAKPOINT 0xd42000a0U /* brk #5 */

#define A64_SYSCALL_RT_SIGRETURN 139
/* Where the kernel's struct rt_sigframe has the registers, in the order of enum arch_register. */
#define A64_SIGNAL_REGISTERS_AT 312
