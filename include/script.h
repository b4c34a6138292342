/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An interpreter's frames. They go ahead of the event that they belong to, in chunks with its
 * thread and time. A frame names its code by a hash of the code's names and lines, never by its
 * address, which may be freed and used again. Those contents are sent once, when the hash is new.
 */
#pragma once

#include "records.h"

#define SCRIPT_CHUNK_FRAMES 16
#define SCRIPT_MAX_FRAMES 4096
#define SCRIPT_CODES_MAX_COUNT 65536
#define SCRIPT_HASHED_WORDS 16
#define SCRIPT_BLOCK_BYTES 256
#define SCRIPT_TEXT_MAX_BYTES 4096
#define SCRIPT_TABLE_MAX_BYTES 262144

enum code_part {
	PART_NAME,
	PART_OWNER, /* the class */
	PART_FILE,
	PART_LINES,
	PART_LINE_INDEX,
	PART_COUNT,
};

struct code_span {
	__u64 address;
	__u32 size;
	__u32 unit; /* the bytes of a character; 0 for UTF-8 and tables */
};

enum code_flag {
	CODE_OF_SINGLETON = 1,
};

/* In a record, the parts' bytes follow it. */
struct code_sketch {
	__u64 key;
	struct code_span parts[PART_COUNT];
	__u32 first_line;
	__u16 flags;
	__u16 unread; /* a bit for each part that lay on an absent page */
};

enum script_frame_flag {
	SCRIPT_ENTERED = 1, /* C called it: it is the outermost of one run of the loop */
	SCRIPT_IS_NATIVE = 2, /* a method in C, whose function is at address */
	SCRIPT_ON_STACK = 4, /* address lies in the native frame of that loop */
	SCRIPT_IN_LOOP = 8, /* address lies in the loop's code */
};

struct script_frame {
	__u64 key; /* 0 if it only marks an entry */
	__u64 address;
	__u32 position; /* in its instructions, in the runtime's own unit */
	__u32 flags;
};

enum script_flag {
	SCRIPT_ENDS = 1, /* the last chunk of a whole stack */
	SCRIPT_HAS_GAP = 2,
	SCRIPT_COLLECTS = 4, /* garbage, unless it is waiting for the lock */
	SCRIPT_MAY_WANT_LOCK = 8, /* it is in no wait of its own choosing */
	SCRIPT_TOO_DEEP = 16,
};

/* Where a walk stands between two chunks. */
struct script_walk {
	__u64 next, end; /* frames; next is 0 at the end */
	__u64 lock_address; /* of Python's GIL */
	__u64 vm; /* Ruby's */
	__u32 flags;
	__u32 chunk_index;
};

struct code_copying {
	__u32 part, done; /* the bytes of that part */
	__u64 offset; /* in the record */
};

struct script_chunk {
	struct event event;
	__u64 interpreter_id;
	struct script_walk walk;
	__u64 count;
	struct script_frame frames[SCRIPT_CHUNK_FRAMES];

	/* The kernel side's room to work in. A record ends with the last frame. */
	struct stack_extent
		own_stack; /* the interpreter's, which a native stack's copy leaves out */
	struct code_sketch sketch;
	struct code_copying copying;
	__u64 words[SCRIPT_HASHED_WORDS];
	__u8 block[SCRIPT_BLOCK_BYTES + 8]; /* the start of one structure */
};

_Static_assert(sizeof(struct script_chunk) == 1024, "shared layout");
