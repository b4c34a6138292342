/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Expressions, compiled for the kernel: straight-line steps over an area of cells. The area starts
 * with the keys, then the value, then details that only the event stream shows; those are sent.
 * Temporaries follow.
 */
#pragma once

#include "cell.h"

#define PROGRAM_MAX_STEPS 128
#define PROGRAM_MAX_LITERAL_BYTES 1024
#define PROGRAM_MAX_CELL_BYTES 3584
#define STRING_MAX_BYTES 1024
#define COMM_BYTES 16
/* The longest values of `file` and `peer`. Both and `comm` together still fit the key of a sum. */
#define FILE_MAX_BYTES 318
#define PEER_MAX_BYTES 110
#define IP_ADDRESS_MAX_BYTES 39 /* as text */
#define ARGUMENT_MAX_COUNT 12

/* Arguments come first: input n is argn. */
enum input {
	INPUT_RETVAL = ARGUMENT_MAX_COUNT,
	INPUT_DURATION,
	INPUT_ERRNO,
	INPUT_AFTER, /* 0, and known only at the return: after() adds it to addresses */
	INPUT_FILE,
	INPUT_PEER,
	INPUT_PERIOD,
	INPUT_STATE,
	INPUT_PID,
	INPUT_TID,
	INPUT_CPU,
	INPUT_COMM,
	/* Only the loader knows these. */
	INPUT_PROBE,
	INPUT_CONTAINER,
	INPUT_RANK,
	INPUT_CMDLINE,
	INPUT_COUNT,
};

enum step_code {
	STEP_NUMBER, /* number, in the format that detail gives */
	STEP_LITERAL, /* length bytes from the literals, at number */
	STEP_INPUT, /* detail is an enum input */
	STEP_READ, /* memory at a, in the format that detail gives */
	STEP_READ_STRING, /* up to length bytes at a; if detail is set, also up to b bytes */
	STEP_CAST, /* a, to the format that detail gives */
	STEP_OPERATOR, /* detail is an enum cell_operator */
	STEP_SAME_STRING, /* compares length bytes of a and b */
	STEP_GLOB, /* matches length bytes of a against the pattern in the literals, at number */
	STEP_JOIN, /* the strings that the list at a points to, with spaces between them */
	STEP_IP_ADDRESS, /* the text of the address of detail bytes that lies at a, in the kernel */
	STEP_GLOBAL, /* the address of the symbol that the plan lists at number */
	STEP_FILTER, /* drops the event unless a is true */
};

struct step {
	__u64 number;
	__u16 to, a, b; /* offsets of cells */
	__u16 length;
	__u8 code, detail;
	__u16 arguments; /* a bit for each argument that a depends on */
	__u8 unused[4];
};

struct program {
	struct step steps[PROGRAM_MAX_STEPS];
	char literals[PROGRAM_MAX_LITERAL_BYTES];
	__u32 entry_steps; /* the rest wait for the return */
	__u32 step_count;
	__u32 key_bytes; /* also the offset of the value */
	__u32 sent_bytes, cell_bytes;
	__u16 has_value;
	__u16 used_codes; /* a bit for each enum step_code among the steps */
};

_Static_assert(sizeof(struct program) == 4120, "shared layout");

/* Room for a string: one byte more shows whether it goes on, and then the terminator. */
INLINE __u32 string_room(__u32 length)
{
	return (length + 2 + 7) & ~7U;
}
