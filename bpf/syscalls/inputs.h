/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What expressions get from a decoded call: `file`, `peer`, and the memory that it has filled. */
#pragma once

#include "syscalls/sockets.h"

#define MESSAGES_MAX_COUNT 1024

/* Keys are compared whole, so the padding must be zero. A read that fails clears its buffer. */
INLINE void text_to_cell(struct cell *to, const char *text, __u32 length)
{
	char *bytes = (char *)(to + 1);

	bpf_probe_read_kernel(bytes, string_room(length), NULL);
	long size = bpf_probe_read_kernel_str(bytes, length + 2, text);

	*to = (struct cell){ size == length + 2, CELL_STRING };
	bytes[length] = '\0';
}

NOINLINE void read_file_input(struct decoding *decoding, struct cell *to)
{
	bool is_known = decoding->file_status == FILE_IS_KNOWN;

	if (!is_known)
		path_clear(&decoding->path);
	text_to_cell(to, path_bytes(&decoding->path), FILE_MAX_BYTES);
	if (!is_known)
		*to = cell_null();
}

INLINE bool touches_nothing(const struct decoding *decoding)
{
	bool has_file = decoding->file_status != FILE_IS_KNOWN ||
			decoding->path.start != PATH_MAX_BYTES ||
			decoding->path.bytes[PATH_MAX_BYTES];

	return !(needs.file && has_file) && !(needs.peer && decoding->text.length);
}

/*
 * How many bytes from an address on hold what the call has put there, if the address comes from
 * those arguments. It is -1 if the call failed, and more than any string has if it is unlimited.
 */
GLOBAL filled_bytes(struct decoding *decoding, __u32 arguments, __u64 address)
{
	const int unlimited = STRING_MAX_BYTES + 1;

	if (!decoding || !decoding->has_returned || !(arguments & decoding->shape.outputs))
		return unlimited;
	if (decoding->values.result < 0)
		return -1;
	__u64 offset = address - argument_at(decoding, decoding->shape.buffer);

	if (offset >= argument_at(decoding, decoding->shape.buffer + 1))
		return unlimited;
	return offset < (__u64)decoding->values.result ?
		       at_most(decoding->values.result - offset, unlimited) :
		       0;
}

/* The rest of a buffer still holds what an earlier call left there, and must not be shown. */
NOINLINE void drop_unfilled(struct cell *to, int filled, bool is_string, __u32 size)
{
	if (is_string && filled <= (int)size) {
		__u64 kept = at_most(filled < 0 ? 0 : filled, size);

		bpf_probe_read_kernel((char *)(to + 1) + kept, at_most(size - kept, size), NULL);
		to->bits = 0;
	}
	if (filled < (is_string ? 0 : (int)size))
		*to = cell_null();
}

static long add_message_size(__u32 index, struct decoding_loop *loop)
{
	struct user_counted_message *messages = (void *)loop->decoding->values.arguments[1];
	__u32 size;

	bpf_probe_read_user(&size, sizeof(size), &messages[index].size);
	loop->decoding->moved_bytes += size;
	return 0;
}

/* Sets decoding->moved_bytes. */
GLOBAL count_moved_bytes(struct decoding *decoding)
{
	if (!decoding)
		return 0;
	__u64 count = decoding->values.result > 0 ? decoding->values.result : 0;

	decoding->moved_bytes = decoding->shape.flags & SHAPE_MOVES_BYTES ? count : 0;
	if (decoding->shape.flags & SHAPE_MOVES_MESSAGES)
		bpf_loop(at_most(count, MESSAGES_MAX_COUNT), add_message_size,
			 &(struct decoding_loop){ decoding }, 0);
	return 0;
}
