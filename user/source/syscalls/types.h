/* How each type of argument is captured in the kernel and written by the loader. */
#pragma once

#include "source/syscalls/constants.h"
#include "source/syscalls/table.h"
#include "syscall_shape.h"

/* A call that has returned. */
struct finished_call {
	const char *name;
	uint64_t arguments[SYSCALL_ARGUMENT_COUNT];
	int64_t result;
	struct cursor notes; /* those of syscall_shape.h */
};

/* An argument that is being written. */
struct argument {
	const struct finished_call *call;
	const uint64_t *at; /* among the call's arguments, so at[1] is the next */
	struct cursor bytes; /* of its note, if its type captures memory */
	bool is_cut;
};

enum type_trait {
	TYPE_IS_FILLED = 1, /* by the call, and only if it succeeds */
	TYPE_MAY_CHANGE = 2, /* the call may write to its memory, even if it fails */
	TYPE_IS_CONSTANT = 4, /* the call only reads its memory */
	TYPE_IS_WIDE = 8, /* a 32-bit call lays it out in another way */
	TYPE_MAY_BE_NUMBER = 16, /* so write() looks for the note itself */
};

struct type {
	/* If the type captures memory, this is called only if the note is there. */
	void (*write)(struct line *line, struct argument *argument);
	struct capture capture;
	uint8_t traits;
	const struct constant_set *constants; /* in place of write() */
	/* Whether the call ignores it, so that it is not shown. at[-1] is the argument before. */
	bool (*is_unused)(const uint64_t *at);
};

extern const struct type argument_types[ARG_TYPE_COUNT];

/* The bytes of a note, in a cursor that has failed if there is none. flags may be NULL. */
struct cursor call_note(const struct finished_call *call, enum note_kind kind, uint64_t address,
			uint16_t *flags);
void line_add_descriptor(struct line *line, const char *label, const struct finished_call *call,
			 int descriptor);
