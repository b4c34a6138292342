/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What the loader tells the kernel side of a process's interpreter. A layout's members are offsets
 * unless they say otherwise; tools/interpreter_layouts.py shows what each stands for.
 */
#pragma once

#include "types.h"

#define INTERPRETERS_MAX_COUNT 32768
#define RUBY_SYMBOL_GUESSES 8

enum interpreter_kind {
	INTERPRETER_PYTHON,
	INTERPRETER_RUBY,
	INTERPRETER_KIND_COUNT,
};

#define INTERPRETERS_ALL ((1U << INTERPRETER_KIND_COUNT) - 1)

/* Those that only some versions have are 0 in the others. */
struct python_layout {
	__u32 runtime_interpreters, runtime_gil;
	__u32 interpreter_next, interpreter_threads, interpreter_gc, interpreter_gil;
	__u32 gc_collecting, gil_holder, gil_bytes;
	__u32 thread_next, thread_id, thread_cframe, thread_frame;
	__u32 frame_previous, frame_code, frame_position, frame_is_entry, frame_owner;
	__u32 first_entry_owner; /* from this value on, a frame only marks an entry from C */
	__u32 object_type;
	__u32 code_name, code_file, code_first_line, code_lines, code_instructions;
	__u32 frame_copy,
		code_copies; /* without a GIL, each thread runs a copy of the instructions */
	__u32 text_length, text_state, text_kind_bit, text_data, text_wide_extra;
	__u32 bytes_size, bytes_data;
};

struct python_interpreter {
	__u64 runtime, code_type;
	struct python_layout layout;
};

/* The index into Ruby's table of lines, which the kernel side sizes and the loader reads. */
#define RUBY_INDEX_DIRECT_WORDS 54
#define RUBY_INDEX_DIRECT_BYTES 48
#define RUBY_INDEX_BLOCK_WORDS 512
#define RUBY_INDEX_BLOCK_BYTES 80

struct ruby_layout {
	__u32 context_stack, context_stack_words, context_frame, context_thread;
	__u32 context_native_top, context_native_bytes;
	__u32 thread_context, thread_vm, thread_unblock, thread_region;
	__u32 frame_bytes, frame_pc, frame_iseq, frame_environment;
	__u32 iseq_body, body_words, body_instructions, body_path, body_label;
	__u32 body_lines, body_line_count, body_line_index, line_bytes;
	__u32 method_definition, method_owner, definition_id, definition_function;
	__u32 last_operator_id, singleton_flag, iseq_type, method_type, svar_type; /* values */
	__u32 string_embedded, string_length_shift;
	__u32 class_path, class_attached; /* from 3.3 on; before, both are instance variables */
	__u32 class_extension, class_variables, table_entries, table_count;
	__u32 vm_shapes, shape_bytes, shape_name, shape_count, shape_parent;
	__u32 vm_heap, heap_flags, heap_collecting_bit;
};

struct ruby_interpreter {
	__u64 object_class; /* where rb_cObject is */
	__u64 symbol_guesses[RUBY_SYMBOL_GUESSES]; /* one is where the table of names is */
	__u64 tls_words;
	struct ruby_layout layout;

	/* What a stripped Ruby does not tell, the kernel side finds out once the process runs. */
	__u64 symbols, path_id;
	__u64 context_place; /* see ruby.h */
};

struct interpreter {
	__u64 id; /* of its file; records carry it, for the process may have replaced itself */
	__u64 seed; /* of the keys of code */
	__u64 kind;
	union {
		struct python_interpreter python;
		struct ruby_interpreter ruby;
	};
};

_Static_assert(sizeof(struct interpreter) == 320, "shared layout");
