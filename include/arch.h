/* SPDX-License-Identifier: BSD-2-Clause */
/* What the loader and BPF programs both know of the processor. See user/arch/architecture.h. */
#pragma once

#include "types.h"

/* The Makefile names user/arch/NAME/registers.h. */
#include ARCH_REGISTERS_HEADER

/* A bit for each enum arch_register. */
typedef __u64 register_set;

#define REGISTER_BIT(number) ((register_set)1 << (number))
#define ALL_REGISTERS (REGISTER_BIT(REG_COUNT) - 1)

_Static_assert(REG_COUNT < 64, "a register_set has a bit for each register");

#define CONVENTION_MAX_REGISTERS 16

/* How a function gets its integer and pointer arguments. Registers are enum arch_register. */
struct calling_convention {
	__u8 argument_registers[CONVENTION_MAX_REGISTERS];
	__u8 register_count;
	/* Further arguments lie a word apart, from this far above the stack pointer at entry. */
	__u8 stack_arguments_at;
	/*
	 * Set if the function runs in a task whose stack can be moved, and which can change
	 * threads. A register then points at the task, which holds the top of its stack at some
	 * offset.
	 */
	__u8 has_task, task_register, task_stack_top_at;
};
