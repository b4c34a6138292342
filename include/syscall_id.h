/* SPDX-License-Identifier: BSD-2-Clause */
/* How records name a system call: its number, and the table that the number belongs to. */
#pragma once

#define SYSCALL_NUMBER_MASK 0x3fffU /* a larger number counts as this one */
#define SYSCALL_IS_32_BIT 0x4000U
/* The bit above that one is for an architecture that has a third table. */
#define SYSCALL_MASK 0xffffU
#define SYSCALL_NONE SYSCALL_MASK
/* In the site of a call that has returned, the error lies above the rest. */
#define SYSCALL_ERRNO_SHIFT 16
#define SYSCALL_ERRNO_MAX 4095
#define SYSCALL_ARGUMENT_COUNT 6
