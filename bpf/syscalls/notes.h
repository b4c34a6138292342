/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Copies what a call's arguments lead to into the notes of syscall_shape.h. */
#pragma once

#include "syscalls/sockets.h"

#define WORDS_MAX_COUNT 512
#define POLLED_MAX_NAMED 8
/* fcntl() and ioctl() also take small numbers in place of an address, and a failed read is slow. */
#define NOTED_MIN_ADDRESS 65536

/* NULL if the notes are full. */
INLINE struct note *next_note(struct decoding *decoding)
{
	if (decoding->notes_size > NOTES_MAX_BYTES)
		return NULL;
	return (void *)(decoding->notes + at_most(decoding->notes_size, NOTES_MAX_BYTES));
}

INLINE void finish_note(struct decoding *decoding, struct note *note, struct note head)
{
	*note = head;
	decoding->notes_size += sizeof(head) + ((head.size + 7) & ~7U);
}

/* What could not be read at the entry is read at the return, but still stands for the entry. */
INLINE __u16 memory_kind(const struct decoding *decoding)
{
	return decoding->has_returned && !decoding->failed_arguments ? NOTE_AT_RETURN :
								       NOTE_AT_ENTRY;
}

GLOBAL note_memory(struct decoding *decoding, __u64 address, __u64 size)
{
	struct note *note =
		decoding && address >= NOTED_MIN_ADDRESS && size ? next_note(decoding) : NULL;

	if (!note)
		return 0;
	size = at_most(size, NOTE_MAX_BYTES);
	if (bpf_probe_read_user(note + 1, size, (void *)address))
		decoding->has_failed_read = true;
	else
		finish_note(decoding, note,
			    (struct note){ address, size, memory_kind(decoding), 0 });
	return 0;
}

INLINE void note_string(struct decoding *decoding, __u64 address)
{
	struct note *note = address ? next_note(decoding) : NULL;

	if (!note)
		return;
	long size = copy_user_string(note + 1, NOTE_MAX_BYTES + 2, path_address(decoding, address));

	if (size <= 0)
		decoding->has_failed_read = true;
	else
		finish_note(decoding, note,
			    (struct note){ address, at_most(size - 1, NOTE_MAX_BYTES),
					   memory_kind(decoding),
					   size == NOTE_MAX_BYTES + 2 ? NOTE_IS_CUT : 0 });
}

/* Appends the next string of argv. At the end of the list, it clears words_address. */
static long note_word(__u32 round, struct decoding_loop *loop)
{
	struct decoding *decoding = loop->decoding;
	__u64 pointer_bytes = at_most(decoding->word_bytes, sizeof(__u64)), word = 0;
	char *to = (char *)next_note(decoding);

	if (bpf_probe_read_user(&word, pointer_bytes, (void *)decoding->words_address)) {
		decoding->has_failed_read = true;
		return 1;
	}
	decoding->words_address = word ? decoding->words_address + pointer_bytes : 0;
	if (!word || !to)
		return 1;
	long size = copy_user_string(to, NOTE_MAX_BYTES, word);

	if (size <= 0) {
		decoding->has_failed_read = true;
		return 1;
	}
	/* One that is cut is left without its terminator. */
	decoding->notes_size += size - size / NOTE_MAX_BYTES;
	return ends_loop(size == NOTE_MAX_BYTES);
}

/* The new program's own copy. For a script, that starts with its interpreter. */
INLINE void note_new_words(struct decoding *decoding, struct note *note, __u64 address)
{
	struct task_struct___descriptors *task = current_task();
	__u64 start = BPF_CORE_READ(task, mm, arg_start);
	__u64 whole = BPF_CORE_READ(task, mm, arg_end) - start;
	__u64 size = at_most(whole, NOTE_MAX_BYTES);

	if (!bpf_probe_read_user(note + 1, size, (void *)start))
		finish_note(decoding, note,
			    (struct note){ address, size, NOTE_WORDS,
					   whole > NOTE_MAX_BYTES ? NOTE_IS_CUT : 0 });
}

GLOBAL note_words(struct decoding *decoding, __u64 address, __u32 pointer_bytes)
{
	struct note *note = decoding && address ? next_note(decoding) : NULL;

	if (!note)
		return 0;
	if (has_executed(decoding)) {
		note_new_words(decoding, note, address);
		return 0;
	}
	__u64 start = decoding->notes_size;

	decoding->notes_size += sizeof(*note);
	decoding->words_address = address;
	decoding->word_bytes = pointer_bytes;
	bpf_loop(WORDS_MAX_COUNT, note_word, &(struct decoding_loop){ decoding }, 0);
	__u64 size = decoding->notes_size - start - sizeof(*note);

	decoding->notes_size = start;
	if (!decoding->has_failed_read)
		finish_note(decoding, note,
			    (struct note){ address, size, NOTE_WORDS,
					   decoding->words_address ? NOTE_IS_CUT : 0 });
	return 0;
}

GLOBAL note_vector(struct decoding *decoding, __u64 address, __u64 count)
{
	struct user_piece piece;

	count = at_most(count, VECTOR_MAX_PIECES);
	note_memory(decoding, address, count * sizeof(piece));
	for (__u64 i = 0; i < VECTOR_MAX_PIECES && i < count; i++)
		if (!bpf_probe_read_user(&piece, sizeof(piece), (struct user_piece *)address + i))
			note_memory(decoding, piece.address,
				    at_most(piece.size, needs.buffer_max_bytes));
	return 0;
}

GLOBAL note_message(struct decoding *decoding, __u64 address, __u64 size)
{
	struct user_message message;

	note_memory(decoding, address, size);
	if (bpf_probe_read_user(&message, sizeof(message), (void *)address))
		return 0;
	note_memory(decoding, message.name,
		    at_most(message.name_size, sizeof(struct socket_address)));
	return note_vector(decoding, message.pieces, message.piece_count);
}

GLOBAL note_descriptor(struct decoding *decoding, int descriptor)
{
	struct note *note = decoding && descriptor >= 0 ? next_note(decoding) : NULL;
	struct file___descriptors *file = note ? file_of(descriptor) : NULL;

	if (!file)
		return 0;
	struct path_text *path = &decoding->path;
	__u64 file_system = begin_file(path, file);

	path_clear(path);
	if (file_system == SOCKFS_MAGIC && write_socket(decoding, (__u64)file))
		path_prepend(path, decoding->text.bytes, decoding->text.length);
	else
		write_file(decoding, (__u64)file, file_system);
	__u64 size = at_most(PATH_MAX_BYTES - path->start, NOTE_MAX_BYTES);

	bpf_probe_read_kernel(note + 1, size, path_bytes(path));
	finish_note(decoding, note,
		    (struct note){ (__u32)descriptor, size, NOTE_DESCRIPTOR,
				   path->is_deleted ? NOTE_IS_DELETED : 0 });
	return 0;
}

GLOBAL note_polled(struct decoding *decoding, __u64 address, __u64 count)
{
	struct {
		int descriptor, events;
	} entry;

	for (__u64 i = 0; i < POLLED_MAX_NAMED && i < count; i++)
		if (!bpf_probe_read_user(&entry, sizeof(entry), (typeof(entry) *)address + i))
			note_descriptor(decoding, entry.descriptor);
	return 0;
}

/* Returns whether some memory could not be read. */
GLOBAL note_argument(struct decoding *decoding, __u64 index)
{
	if (!decoding || index >= SYSCALL_ARGUMENT_COUNT)
		return false;
	struct capture capture = decoding->shape.captures[index];
	__u64 value = decoding->values.arguments[index], next = argument_at(decoding, index + 1);
	__u32 count = 1;

	decoding->has_failed_read = false;
	switch (capture.kind) {
	case CAPTURE_STRING:
		note_string(decoding, value);
		return decoding->has_failed_read;
	case CAPTURE_WORDS:
		note_words(decoding, value, capture.item_bytes);
		return decoding->has_failed_read;
	case CAPTURE_VECTOR:
		note_vector(decoding, value, (__u32)next);
		return decoding->has_failed_read;
	case CAPTURE_MESSAGE:
		note_message(decoding, value, capture.item_bytes);
		return decoding->has_failed_read;
	case CAPTURE_POLL_FDS:
	case CAPTURE_ARRAY:
		count = at_most(next, NOTE_MAX_BYTES);
		break;
	case CAPTURE_RESULTS:
		/* With MSG_TRUNC, a call returns more than its buffer holds. */
		count = at_most(at_most(decoding->values.result, next), NOTE_MAX_BYTES);
		break;
	case CAPTURE_MEASURED:
		bpf_probe_read_user(&count, sizeof(count), (void *)next);
		break;
	default:
		break;
	}
	note_memory(decoding, value,
		    capture.item_bytes *
			    at_most(count, capture.max_items ?: needs.buffer_max_bytes));
	return decoding->has_failed_read;
}

/* Descriptors are apart from note_argument(), so that the verifier need not check them for the
 * program of the return too. */
GLOBAL note_entry(struct decoding *decoding)
{
	if (!decoding)
		return 0;
	decoding->notes_size = 0;
	decoding->failed_arguments = 0;
	for (int i = 0; i < SYSCALL_ARGUMENT_COUNT; i++) {
		struct capture capture = decoding->shape.captures[i];

		if (!(capture.times & CAPTURE_AT_ENTRY))
			continue;
		if (capture.kind != CAPTURE_DESCRIPTOR)
			decoding->failed_arguments |= note_argument(decoding, i) << i;
		else if (!maps_no_file(decoding, i))
			note_descriptor(decoding, (int)decoding->values.arguments[i]);
		if (capture.kind == CAPTURE_POLL_FDS)
			note_polled(decoding, decoding->values.arguments[i],
				    argument_at(decoding, i + 1));
	}
	return 0;
}

/* This program cannot bring a page into memory, but by now the call itself has done so. */
INLINE void note_return(struct decoding *decoding)
{
	for (int i = 0; i < SYSCALL_ARGUMENT_COUNT && decoding->failed_arguments; i++)
		if ((decoding->failed_arguments >> i & 1) &&
		    decoding->shape.captures[i].times == CAPTURE_AT_ENTRY)
			note_argument(decoding, i);
	decoding->failed_arguments = 0;
	for (int i = 0; i < SYSCALL_ARGUMENT_COUNT && decoding->values.result >= 0; i++)
		if (decoding->shape.captures[i].times & CAPTURE_AT_RETURN)
			note_argument(decoding, i);
}
