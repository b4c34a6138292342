/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * How system calls are decoded. The loader's table (user/source/syscalls/table.c) gives each call a
 * shape, which tells the BPF program what the arguments lead to. The program copies those things
 * into notes, which follow the event's cells in its record, and the loader makes the text.
 *
 * For `read(3, buffer, 100) = 5`, for example, the notes are the path of descriptor 3 as it was at
 * the entry, and five bytes at `buffer` as they were at the return.
 */
#pragma once

#include "syscall_id.h"
#include "types.h"

#define NO_ARGUMENT 0xff
#define NOTE_MAX_BYTES 1024
#define NOTES_MAX_BYTES 4096 /* no note starts beyond this */
#define VECTOR_MAX_PIECES 8

/* What a job needs to know of each call. */
struct decoding_needs {
	bool any;
	bool notes, file, peer;
	__u8 addresses; /* a bit for each argument that leads to memory that an expression reads */
	bool drops_untouched; /* calls for which `file` and `peer`, as far as needed, are "" */
	__u16 buffer_max_bytes; /* how much of a buffer goes into its note */
};

enum capture_kind {
	CAPTURE_NOTHING,
	CAPTURE_DESCRIPTOR,
	CAPTURE_STRING,
	CAPTURE_WORDS, /* argv, whose pointers have the size of an item */
	CAPTURE_ITEM,
	CAPTURE_ARRAY, /* the next argument counts its items */
	CAPTURE_POLL_FDS, /* the same, with the descriptor that each item starts with */
	CAPTURE_RESULTS, /* the return value counts its items */
	CAPTURE_MEASURED, /* the next argument points at its size */
	CAPTURE_VECTOR, /* struct iovec, which the next argument counts, and their buffers */
	CAPTURE_MESSAGE, /* struct msghdr, with its address and its vector */
};

enum capture_time {
	CAPTURE_AT_ENTRY = 1,
	CAPTURE_AT_RETURN = 2, /* if the call succeeds */
};

struct capture {
	__u8 kind, times;
	__u16 item_bytes;
	__u16 max_items; /* 0: as many bytes as --string-size says */
};

/* Where a call has a peer other than the one that its socket is connected to. */
enum peer_source {
	PEER_OF_SOCKET,
	PEER_GIVEN, /* an address, whose size is the next argument */
	PEER_RETURNED, /* an address, whose size the next argument points at */
	PEER_IN_MESSAGE,
	PEER_OF_RESULT, /* it returns a socket */
};

enum shape_flag {
	SHAPE_MOVES_BYTES = 1, /* and returns how many */
	SHAPE_MOVES_MESSAGES = 2, /* of struct mmsghdr, in the second argument */
	SHAPE_EXECUTES = 4, /* on success, the memory that its arguments point at is gone */
	SHAPE_MAPS = 8, /* its descriptor is ignored if the argument before has MAP_ANONYMOUS */
};

struct syscall_shape {
	struct capture captures[SYSCALL_ARGUMENT_COUNT];
	__u8 flags;
	/* These three have a bit for each argument. */
	__u8 read_late; /* expressions read its memory at the return */
	__u8 outputs; /* its memory holds nothing if the call fails */
	__u8 descriptors;
	/* These are indexes of arguments, or NO_ARGUMENT. */
	__u8 buffer; /* its memory holds as many bytes as the call returns */
	__u8 path;
	__u8 file; /* a descriptor; if there is a path, the directory that it is relative to */
	__u8 peer;
	__u8 peer_source;
} __attribute__((aligned(8)));

_Static_assert(sizeof(struct syscall_shape) == 48, "shared layout");

/* The shapes are in an array, with room for this many numbers of each of the id's four tables. */
#define SHAPES_PER_TABLE 1024
#define SHAPE_COUNT (4 * SHAPES_PER_TABLE)

INLINE __u32 shape_index(__u32 id)
{
	__u32 number = id & SYSCALL_NUMBER_MASK, table = (id & SYSCALL_MASK) / SYSCALL_IS_32_BIT;

	return table * SHAPES_PER_TABLE +
	       (number < SHAPES_PER_TABLE ? number : SHAPES_PER_TABLE - 1);
}

/* It lies between the cells and the notes, and takes less than half the room that cells would. */
struct call_values {
	__u64 arguments[SYSCALL_ARGUMENT_COUNT];
	__s64 result;
};

enum note_kind {
	NOTE_AT_ENTRY, /* memory */
	NOTE_AT_RETURN,
	NOTE_WORDS, /* the strings of argv, each with its terminator */
	NOTE_DESCRIPTOR, /* what it refers to, as text; `address` is its number */
};

enum note_flag {
	NOTE_IS_CUT = 1,
	NOTE_IS_DELETED = 2,
};

/* Its bytes follow, padded to a multiple of 8. */
struct note {
	__u64 address;
	__u32 size;
	__u16 kind, flags;
};

/* These are the kernel's struct iovec, struct user_msghdr and struct mmsghdr, for 64-bit calls. */
struct user_piece {
	__u64 address, size;
};

struct user_message {
	__u64 name;
	__u32 name_size;
	__u64 pieces, piece_count;
	__u64 control, control_size;
	__u32 flags;
};

struct user_counted_message {
	struct user_message message;
	__u32 size;
};
