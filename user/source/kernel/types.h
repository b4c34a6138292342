/* Questions about the kernel's types. All look through typedefs and qualifiers. */
#pragma once

#include "base/text.h"
#include "expr/expr.h"

enum type_kind {
	TYPE_OTHER,
	TYPE_INTEGER,
	TYPE_POINTER,
	TYPE_ARRAY,
	TYPE_RECORD, /* a struct or a union */
};

struct type_shape {
	enum type_kind kind;
	const char *name;
	uint32_t size;
	uint8_t format; /* of an integer or a pointer, as in cell.h */
	bool is_character;
	struct data_type element; /* of an array, or what a pointer points at */
	uint32_t count; /* of an array; 0 if it is flexible */
};

struct type_member {
	struct data_type type;
	uint32_t bit_offset;
	uint32_t bit_count; /* 0 unless it is a bit-field */
};

struct type_shape type_shape(struct data_type type);

/* Also looks inside anonymous members. suggestion, which may be NULL, is offered the others. */
bool type_find_member(struct data_type record, const char *name, struct type_member *member,
		      struct suggestion *suggestion);

/* As C would write it, such as "struct file *". The caller frees it. */
char *type_spelling(struct data_type type);
/* The names of a record's members, with commas between them. The caller frees it. */
char *type_member_names(struct data_type record);
