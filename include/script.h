/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The frames that a reader has read. They go through the ring ahead of the event that they belong
 * to, in chunks that carry its thread and time.
 *
 * A frame names its code by a hash of the code's names and lines, never by its
 * address, which may be freed and used again. Those contents are sent once, when the hash is new.
 */
#pragma once

#include "records.h"

#define SCRIPT_CHUNK_FRAMES 16
#define SCRIPT_MAX_FRAMES 4096
#define SCRIPT_CODES_MAX_COUNT 65536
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

/* Where one part lies in the target's memory. */
struct code_span {
	__u64 address;
	__u32 size;
	__u32 unit; /* the bytes of a character; 0 for UTF-8 and tables */
};

/* One function of a script. In a record, the bytes of its parts follow it. */
struct code_description {
	__u64 key; /* a hash of the rest, unless the reader has a cheaper one */
	struct code_span parts[PART_COUNT];
	__u32 first_line;
	__u16 flags; /* the runtime's own */
	/* A bit for each part that lay on an absent page. Any bit wakes the loader at once. */
	__u16 unread;
};

/*
 * What a reader has worked out about a function, kept from one event to the next. A memo is found
 * by a fingerprint, which must be quicker to read than the function's names, and yet change when
 * its memory is freed and used again. Each set holds two, and fills one cache line.
 */
#define CODE_MEMO_SETS 8192

struct code_memo {
	__u64 check; /* a hash of the fingerprint and the rest, as CPUs write without a lock */
	__u64 key;
	__u64 own[2];
};

struct code_memo_set {
	struct code_memo memos[2];
};

/* How many samples in a row may name a frame by its addresses; see bpf/runtime/shortcuts.h. */
#define SHORTCUT_MAX_USES 32

enum script_frame_flag {
	SCRIPT_ENTERED = 1, /* C called it: it is the outermost frame of one run of the loop */
	SCRIPT_IS_NATIVE = 2, /* it is written in C, and address is that of the C function */
	SCRIPT_ON_STACK = 4, /* address lies in the native frame of the loop that runs it */
	SCRIPT_IN_LOOP = 8, /* address lies in the loop's machine code */
};

struct script_frame {
	__u64 key; /* of its code; 0 if it only marks an entry from C */
	__u64 address;
	__u64 own[2]; /* whatever else the reader has to tell its runtime */
	__u32 position; /* in its instructions, in the runtime's own unit */
	__u32 flags;
};

enum script_flag {
	SCRIPT_ENDS = 1, /* this is the last chunk of a whole stack */
	SCRIPT_HAS_GAP = 2, /* some frame could not be read or sent */
	SCRIPT_COLLECTS = 4, /* the thread collects garbage, unless it waits for the global lock */
	SCRIPT_TOO_DEEP = 8,
};

/* The state of one walk over a thread's frames. Each chunk carries it as it stood then. */
struct script_walk {
	__u64 next; /* the frame to read next; 0 at the end */
	__u64 own[8]; /* these and own_flags are the reader's, and start as 0 */
	__u16 own_flags;
	__u16 flags;
	__u32 chunk_index;
};

/* A record ends with the last frame that is in use. */
struct script_chunk {
	struct event event;
	__u64 reader_id;
	struct script_walk walk;
	__u64 count;
	struct script_frame frames[SCRIPT_CHUNK_FRAMES];
};

_Static_assert(sizeof(struct script_chunk) == 800, "shared layout");
