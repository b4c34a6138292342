/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What the loader tells bpf/runtime/php.h about one interpreter in one process. A layout's members
 * are byte offsets unless they say otherwise; tools/php_layouts.py shows the member of PHP's that
 * each stands for.
 */
#pragma once

#include "types.h"

#define PHP_READER 5

/* A member that only some versions have is 0 in the others. */
struct php_layout {
	__u32 globals_frame, globals_throwing_op;
	__u32 function_handler, function_ops, function_op_count, function_file, function_first_line;
	__u32 generator_frame, generator_parent, generator_child_count, generator_child;
	__u32 globals_main_context, globals_context, context_stack, context_caller; /* fibers */
	__u32 first_frameless_opcode; /* a value */
};

struct php_settings {
	/* The addresses of PHP's variables. A thread-safe build has no executor_globals, and only
	 * it has executor_globals_id and executor_globals_offset. */
	__u64 globals, globals_id, globals_offset;
	__u64 frameless_functions; /* zend_flf_functions */
	struct php_layout layout;

	/* In a thread-safe build, the reader finds these once the process runs PHP: how far from
	 * the thread pointer the address of a thread's resources is kept, and where the executor's
	 * globals lie among them. */
	__u64 resources_at, globals_at;
};

/* The flags of a code_description, for code that has no name. */
enum php_code_flag {
	PHP_CODE_MAIN = 1, /* the script that was started */
	PHP_CODE_INCLUDED = 2,
	PHP_CODE_EVAL = 4,
};
