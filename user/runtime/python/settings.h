/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What the loader tells bpf/runtime/python.h about one interpreter in one process. A layout's
 * members are byte offsets unless they say otherwise; tools/interpreter_layouts.py shows the
 * member of CPython's that each stands for.
 */
#pragma once

#include "types.h"

#define PYTHON_READER 0

/* A member that only some versions have is 0 in the others. */
struct python_layout {
	__u32 runtime_interpreters, runtime_gil;
	__u32 interpreter_next, interpreter_threads, interpreter_gc, interpreter_gil;
	__u32 gc_collecting, gil_holder, gil_bytes;
	__u32 thread_next, thread_id, thread_cframe, thread_frame;
	__u32 frame_previous, frame_code, frame_position, frame_is_entry, frame_owner;
	__u32 first_entry_owner; /* from this value on, a frame only marks an entry from C */
	__u32 object_type;
	__u32 code_name, code_file, code_first_line, code_lines, code_instructions;
	/* Without a GIL, each thread runs its own copy of the instructions. */
	__u32 frame_copy, code_copies;
	__u32 text_length, text_state, text_kind_bit, text_data, text_wide_extra;
	__u32 bytes_size, bytes_data;
};

struct python_settings {
	__u64 runtime, code_type; /* the addresses of _PyRuntime and PyCode_Type */
	struct python_layout layout;
};

/* The words of script_walk.own. */
enum python_word {
	PYTHON_GIL, /* its address; 0 in a free-threaded build */
	PYTHON_CFRAME, /* in 3.11, the _PyCFrame of the run of the loop that is being read */
};
