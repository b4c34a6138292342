/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What a thread keeps while one of its calls is decoded. It is all in map memory, which the
 * verifier does not track, so each global function here is checked once and along few paths.
 */
#pragma once

#include "descriptors.h"
#include "scratch.h"
#include "socket_text.h"
#include "syscall_shape.h"

#define GLOBAL __attribute__((noinline)) int

#define PATH_MAX_BYTES 1024
#define DENTRY_HEAD_BYTES 96
#define SHORT_NAME_BYTES 32
#define NAME_ROOM_BYTES (FILE_MAX_BYTES + 4) /* for a name after "./" that shows that it is cut */

/* Laid out as the kernel's struct path. */
struct file_place {
	struct vfsmount *mount;
	struct dentry *entry;
};

/*
 * A path is known from its last component up, so it is written backwards from PATH_MAX_BYTES. A
 * short name is moved as SHORT_NAME_BYTES that end where it ends, for which both sides have room.
 */
struct path_text {
	struct file_place at, root;
	struct dentry *mount_root;
	struct dentry *copied; /* the one whose start is in `entry`, after that room */
	__u8 entry[SHORT_NAME_BYTES + DENTRY_HEAD_BYTES];
	__u64 start;
	__u32 is_whole, is_deleted;
	char room[SHORT_NAME_BYTES];
	char bytes[PATH_MAX_BYTES + NAME_ROOM_BYTES + 6];
};

enum file_status {
	FILE_IS_KNOWN,
	FILE_LACKS_NAME, /* the path argument could not be read */
};

struct decoding {
	struct syscall_shape shape;
	__u64 moved_bytes;
	__u32 has_returned;
	__u32 has_failed_read, failed_arguments;
	__u32 file_status;

	struct path_text path; /* from the end of the entry on, this is `file` */
	struct small_text text; /* and this is `peer` */
	struct socket_address address;
	char name[NAME_ROOM_BYTES + 6];

	__u64 words_address, word_bytes; /* of the next pointer in argv */
	__u64 notes_size;
	/* These are sent, as far as the notes are used. */
	struct call_values values;
	__u8 notes[NOTES_MAX_BYTES + sizeof(struct note) + NOTE_MAX_BYTES + 8];
};

DEFINE_THREAD_STORAGE(decodings, struct decoding)

const volatile struct decoding_needs needs;

/* What the callbacks of bpf_loop() get, since that must be on the stack. */
struct decoding_loop {
	struct decoding *decoding;
};

/* The smaller of the two, in a way that the verifier can follow. */
INLINE __u64 at_most(__u64 value, __u64 limit)
{
	barrier_var(value);
	if (value > limit)
		value = limit;
	barrier_var(value);
	return value;
}

INLINE __u64 argument_at(const struct decoding *decoding, __u64 index)
{
	if (index >= SYSCALL_ARGUMENT_COUNT)
		return 0;
	return decoding->values.arguments[at_most(index, SYSCALL_ARGUMENT_COUNT - 1)];
}

/* Its pointers can be followed directly, which is several times faster than BPF_CORE_READ(). */
INLINE struct task_struct___descriptors *current_task(void)
{
	return (void *)bpf_get_current_task_btf();
}

/* After an exec, the kernel's copy of the path that it was given lies above the environment. */
INLINE bool has_executed(const struct decoding *decoding)
{
	return (decoding->shape.flags & SHAPE_EXECUTES) && decoding->has_returned &&
	       !decoding->values.result;
}

INLINE __u64 path_address(const struct decoding *decoding, __u64 argument)
{
	struct task_struct___descriptors *task = current_task();

	return has_executed(decoding) ? BPF_CORE_READ(task, mm, env_end) : argument;
}
