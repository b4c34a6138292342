/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reads CRuby's strings, arrays, symbols and the names of its classes. */
#pragma once

#include "runtime/ruby/settings.h"
#include "runtime/toolkit.h"

/* These are the same in every version from 3.1 to 4.0. */
#define RUBY_TYPE_MASK 0x1f
#define RUBY_T_CLASS 0x02
#define RUBY_T_STRING 0x05
#define RUBY_T_ARRAY 0x07
#define RUBY_T_IMEMO 0x1a
#define RUBY_USER_FLAGS_SHIFT 12
#define RUBY_STRING_ON_HEAP 0x2000
#define RUBY_ARRAY_EMBEDDED 0x2000
#define RUBY_BODY_AT 16 /* of every object, after its flags and its class */
#define RUBY_ARRAY_POINTER_AT 32
#define RUBY_ID_SCOPE_BITS 4
#define RUBY_IDS_IN_ARRAY 512
#define RUBY_TABLE_ENTRY_BYTES 24 /* hash, key and value */
#define RUBY_MAX_VARIABLES 128

KEEP_TYPE(ruby_settings);

/* The words of script_walk.own. */
enum ruby_word {
	RUBY_VM, /* the rb_vm_t */
	RUBY_STACK_END, /* where the control frames end */
};

/* An object's RBasic.flags; 0 for an immediate value such as nil, which is no pointer. */
INLINE __u64 ruby_flags(subject_t subject, __u64 value)
{
	return value < LOWEST_ADDRESS || value % 8 ? 0 : peek_word(subject, value);
}

INLINE bool ruby_is_imemo(__u64 flags, __u32 type)
{
	return (flags & (0xf << RUBY_USER_FLAGS_SHIFT | RUBY_TYPE_MASK)) ==
	       (type << RUBY_USER_FLAGS_SHIFT | RUBY_T_IMEMO);
}

INLINE __u64 ruby_element(subject_t subject, __u64 array, __u64 index)
{
	__u64 flags = ruby_flags(subject, array);

	if ((flags & RUBY_TYPE_MASK) != RUBY_T_ARRAY)
		return 0;
	return peek_word(subject,
			 8 * index + (flags & RUBY_ARRAY_EMBEDDED ?
					      array + RUBY_BODY_AT :
					      peek_word(subject, array + RUBY_ARRAY_POINTER_AT)));
}

/* Notes where the bytes of a string lie. Returns false if the value is no string. */
VERIFIED_ONCE int read_ruby_string(struct code_span *part, const struct ruby_layout *layout,
				   __u64 string, subject_t subject)
{
	struct {
		__u64 flags, class, size, pointer;
	} head;

	if (!has_reader(RUBY_READER) || !part || !layout || string < LOWEST_ADDRESS || string % 8 ||
	    peek(subject, &head, sizeof(head), string) ||
	    (head.flags & RUBY_TYPE_MASK) != RUBY_T_STRING)
		return false;
	__u64 flags = head.flags, size = head.size, address = string + layout->string_embedded;

	if (flags & RUBY_STRING_ON_HEAP)
		address = head.pointer;
	else if (layout->string_length_shift)
		size = flags >> (layout->string_length_shift & 63) & 31;
	set_part(part, address, size, SCRIPT_TEXT_MAX_BYTES);
	return true;
}

/* The string that names an ID. symbols is the address of ruby_global_symbols.ids, an array of
 * arrays that hold a string and a symbol for each ID. */
INLINE __u64 ruby_name_of(subject_t subject, const struct ruby_layout *layout, __u64 symbols,
			  __u64 id)
{
	__u64 serial = id > layout->last_operator_id ? id >> RUBY_ID_SCOPE_BITS : id;
	__u64 array =
		ruby_element(subject, peek_word(subject, symbols), serial / RUBY_IDS_IN_ARRAY);

	return ruby_element(subject, array, serial % RUBY_IDS_IN_ARRAY * 2);
}

VERIFIED_ONCE int read_ruby_name(struct code_span *part, const struct ruby_layout *layout,
				 __u64 symbols, __u64 id, subject_t subject)
{
	if (!has_reader(RUBY_READER) || !layout)
		return false;
	return read_ruby_string(part, layout, ruby_name_of(subject, layout, symbols, id), subject);
}

/* Before 3.3, a class's name is one of its instance variables, which lie in an st_table in 3.1 and
 * are described by shapes in 3.2. This is the state of a search for one, in space->words. */
struct variable_search {
	__u64 wanted_id; /* 0 asks for the first */
	__u64 values;
	__u64 shapes, shape; /* a shape is the last variable and the shape before that */
	__u64 found_id, found_value;
};

struct ruby_work {
	subject_t subject;
	const struct ruby_layout *layout;
	void *search;
};

static long try_ruby_variable(__u32 index, struct ruby_work *work)
{
	const struct ruby_layout *layout = work->layout;
	struct variable_search *search = work->search;
	subject_t subject = work->subject;
	__u64 id, value_at;

	if (layout->vm_shapes) {
		__u64 shape = search->shapes + search->shape * layout->shape_bytes;
		__u64 count = peek_u32(subject, shape + layout->shape_count);

		if (!count)
			return 1;
		id = peek_word(subject, shape + layout->shape_name);
		value_at = search->values + 8 * (count - 1);
		search->shape = peek_u32(subject, shape + layout->shape_parent);
	} else {
		value_at = search->values + 16;
		id = peek_word(subject, search->values + 8);
		search->values += RUBY_TABLE_ENTRY_BYTES;
	}
	if (search->wanted_id && id != search->wanted_id)
		return 0;
	search->found_id = id;
	search->found_value = peek_word(subject, value_at);
	return search->wanted_id || !layout->vm_shapes;
}

VERIFIED_ONCE int find_ruby_variable(struct workspace *space, const struct ruby_layout *layout,
				     __u64 class, __u64 id, subject_t subject)
{
	if (!has_reader(RUBY_READER) || !space || !layout)
		return 0;
	struct variable_search *search = (void *)space->words;
	__u64 count = RUBY_MAX_VARIABLES;

	*search = (struct variable_search){ .wanted_id = id };
	if (layout->vm_shapes) {
		search->values = peek_word(subject, class + layout->class_variables);
		search->shapes =
			peek_word(subject, space->chunk.walk.own[RUBY_VM] + layout->vm_shapes);
		search->shape = peek_word(subject, class) >> 32;
	} else {
		__u64 table =
			peek_word(subject, peek_word(subject, class + layout->class_extension) +
						   layout->class_variables);

		search->values = peek_word(subject, table + layout->table_entries);
		count = peek_word(subject, table + layout->table_count);
	}
	bpf_loop(count < RUBY_MAX_VARIABLES ? count : RUBY_MAX_VARIABLES, try_ruby_variable,
		 &(struct ruby_work){ subject, layout, search }, 0);
	return 0;
}

/* The name of a method's class; or, of a singleton class, the name of the class that it is for.
 * Returns false if that is a class without a name. */
VERIFIED_ONCE int read_ruby_owner(struct workspace *space, struct ruby_settings *ruby, __u64 class,
				  subject_t subject)
{
	if (!has_reader(RUBY_READER) || !space || !ruby)
		return 0;
	const struct ruby_layout *layout = &ruby->layout;
	const struct variable_search *search = (void *)space->words;
	__u64 flags = ruby_flags(subject, class);

	if ((flags & RUBY_TYPE_MASK) == RUBY_T_CLASS && (flags & layout->singleton_flag)) {
		if (!layout->class_attached)
			find_ruby_variable(space, layout, class, 0, subject);
		class = layout->class_attached ?
				peek_word(subject, class + layout->class_attached) :
				search->found_value;
		space->code.flags = RUBY_CODE_OF_SINGLETON;
		flags = ruby_flags(subject, class);
	}
	if ((flags & RUBY_TYPE_MASK & ~1) != RUBY_T_CLASS) /* or a module */
		return flags != 0;
	/*
	 * The first variable of the class Object is its name, so that gives us the ID to look for.
	 */
	if (!layout->class_path && !ruby->path_id) {
		find_ruby_variable(space, layout, peek_word(subject, ruby->object_class), 0,
				   subject);
		ruby->path_id = search->found_id;
	}
	if (!layout->class_path)
		find_ruby_variable(space, layout, class, ruby->path_id ?: ~0ULL, subject);
	return read_ruby_string(&space->code.parts[PART_OWNER], layout,
				layout->class_path ?
					peek_word(subject, class + layout->class_path) :
					search->found_value,
				subject);
}
