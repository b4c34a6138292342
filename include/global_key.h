/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The map in which uaddr() finds the address of a global. It has entries of two kinds.
 *
 * A program's own globals lie at a fixed distance from its code. That entry is filed under the
 * sizes that the kernel notes at an exec, so it serves every process of the program from its first
 * instruction on.
 *
 * A library's address differs from process to process. That entry is filed under the pid, once the
 * loader has heard of the mapping, and also serves the children that are forked later.
 */
#pragma once

#include "types.h"

#define GLOBALS_MAX_ENTRIES 32768

struct global_key {
	__u32 symbol; /* its index in the plan */
	__u32 pid; /* 0 for a program */
	union {
		struct {
			__u64 end_code, start_data, end_data; /* each less start_code */
		};
		__u64 start_stack; /* which tells the process from what it was before an exec */
	};
};

struct global_place {
	__u64 address; /* for a program, less start_code; 0 if two programs have the same key */
	__u64 mapped_ns;
	__u64 file; /* for the loader: the id of the file that defines it */
};
