/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What the loader tells bpf/runtime/ruby.h about one interpreter in one process. A layout's members
 * are byte offsets unless they say otherwise; tools/interpreter_layouts.py shows the member of
 * CRuby's that each stands for.
 */
#pragma once

#include "types.h"

#define RUBY_READER 1
#define RUBY_SYMBOL_GUESSES 8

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

struct ruby_settings {
	__u64 object_class; /* the address of rb_cObject */
	/* One of these is the address of ruby_global_symbols.ids, which is not exported. */
	__u64 symbol_guesses[RUBY_SYMBOL_GUESSES];
	__u64 tls_words; /* the size of the file's thread-local block */
	struct ruby_layout layout;

	/* A stripped Ruby does not tell these, so the reader finds them out as the process runs. */
	__u64 symbols; /* the guess that proved right */
	__u64 path_id; /* the ID of __classpath__, the variable that holds a class's name */
	__u64 context_place; /* where ruby_current_ec lies; see context_at() */
};

/* The bit of script_walk.own_flags for a thread that is in no blocking call of its own choosing. */
#define RUBY_MAY_WANT_GVL 1
/* The bit of code_description.flags for a method of a singleton class. */
#define RUBY_CODE_OF_SINGLETON 1
