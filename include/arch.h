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

/* From the thread pointer: the C library's vector of thread-local blocks, with one block for each
 * file, and the program's last thread-local word. */
#define ARCH_TLS_VECTOR_AT 8
#define ARCH_TLS_LAST_WORD_AT (-8)
/* No address in user space has a higher bit than these. */
#define ARCH_USER_ADDRESS_BITS 47

#define ARCH_BREAKPOINT_BYTE 0xcc
#define ARCH_BREAKPOINT_BYTES 1

/* How integer arguments are passed. A function's further ones follow the return address on the
 * stack. */
enum arch_convention {
	CONVENTION_C,
	CONVENTION_GO, /* of 1.17 and later */
	CONVENTION_SYSCALL,
	CONVENTION_SYSCALL_32,
};

#define ARCH_GOROUTINE_REGISTER REG_14

static inline unsigned int arch_register_argument_count(enum arch_convention convention)
{
	return convention == CONVENTION_GO ? 9 : 6;
}

/* A hex digit each and not an array, so that the verifier can work out the answer. */
static inline enum arch_register arch_argument_register(enum arch_convention convention,
							unsigned int argument)
{
#define THREE(a, b, c) ((a) | (b) << 4 | (c) << 8)
#define SIX(a, b, c, d, e, f) (THREE(a, b, c) | THREE(d, e, f) << 12)
	unsigned long long digits = SIX(REG_DI, REG_SI, REG_DX, REG_CX, REG_8, REG_9);

	if (convention == CONVENTION_GO)
		digits = SIX(REG_AX, REG_BX, REG_CX, REG_DI, REG_SI, REG_8) |
			 (unsigned long long)THREE(REG_9, REG_10, REG_11) << 24;
	else if (convention == CONVENTION_SYSCALL)
		digits = SIX(REG_DI, REG_SI, REG_DX, REG_10, REG_8, REG_9);
	else if (convention == CONVENTION_SYSCALL_32)
		digits = SIX(REG_BX, REG_CX, REG_DX, REG_SI, REG_DI, REG_FP);
#undef SIX
#undef THREE
	return (enum arch_register)(digits >> 4 * argument & 15);
}
