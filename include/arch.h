/* SPDX-License-Identifier: BSD-2-Clause */
/* The registers of x86-64, numbered as DWARF numbers them. */
#pragma once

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

#define ARCH_REGISTER_NAMES                                                                       \
	{                                                                                         \
		"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11", \
			"r12", "r13", "r14", "r15", "rip"                                         \
	}

#define ARCH_PAGE_BYTES 4096
/* A function may keep data this far below its stack pointer. */
#define ARCH_RED_ZONE_BYTES 128

#define ARCH_BREAKPOINT_BYTE 0xcc

/* Integer arguments; the rest follow the return address on the stack. Go's are those of 1.17 and
 * later. */
#define ARCH_C_ARGUMENTS                                     \
	{                                                    \
		REG_DI, REG_SI, REG_DX, REG_CX, REG_8, REG_9 \
	}
#define ARCH_C_ARGUMENT_COUNT 6
#define ARCH_GO_ARGUMENTS                                                            \
	{                                                                            \
		REG_AX, REG_BX, REG_CX, REG_DI, REG_SI, REG_8, REG_9, REG_10, REG_11 \
	}
#define ARCH_GO_ARGUMENT_COUNT 9
#define ARCH_GOROUTINE_REGISTER REG_14
