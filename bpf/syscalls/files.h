/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What a descriptor refers to, and the input `file`. Both come from the kernel's own tables as the
 * call begins, so no close, reuse or exit that follows can make them wrong.
 */
#pragma once

#include "syscalls/state.h"

#define COMPONENT_MAX_BYTES 255
#define WALK_MAX_STEPS 512

/* NULL if it is not open. */
INLINE struct file___descriptors *file_of(__u64 descriptor)
{
	struct fdtable *table = current_task()->files->fdt;
	void *file = NULL;

	if ((__u32)descriptor < table->max_fds)
		bpf_probe_read_kernel(&file, sizeof(file), table->fd + (__u32)descriptor);
	return file;
}

INLINE __u64 file_system_of(struct file___descriptors *file)
{
	return BPF_CORE_READ(file, f_inode, i_sb, s_magic);
}

INLINE void path_clear(struct path_text *path)
{
	path->start = PATH_MAX_BYTES;
	path->bytes[PATH_MAX_BYTES] = '\0';
	path->is_deleted = false;
}

INLINE char *path_bytes(struct path_text *path)
{
	return path->bytes + at_most(path->start, PATH_MAX_BYTES);
}

/*
 * Whether so many bytes fit with a slash and an ellipsis before them. It subtracts, because Linux
 * 6.12 forgets a number's bounds once that plus a constant has been compared.
 */
INLINE bool path_has_room(const struct path_text *path, __u64 size)
{
	__s64 left = path->start - size;

	barrier_var(left);
	return left >= (__s64)sizeof("...");
}

INLINE bool path_prepend(struct path_text *path, const void *bytes, __u64 size)
{
	size = at_most(size, COMPONENT_MAX_BYTES);
	if (!path_has_room(path, size))
		return false;
	path->start -= size;
	bpf_probe_read_kernel(path_bytes(path), size, bytes);
	return true;
}

#define path_prepend_literal(path, literal)                                       \
	do {                                                                      \
		(path)->start -= sizeof(literal) - 1;                             \
		__builtin_memcpy(path_bytes(path), literal, sizeof(literal) - 1); \
	} while (0)

/* A helper's call costs more than its copying, so we take all that we need of a dentry at once. */
INLINE void copy_entry(struct path_text *path)
{
	if (path->copied != path->at.entry)
		bpf_probe_read_kernel(path->entry + SHORT_NAME_BYTES, DENTRY_HEAD_BYTES,
				      path->at.entry);
	path->copied = path->at.entry;
}

/* A member of that dentry. Some kernel configurations put it beyond the copy. */
#define ENTRY_MEMBER(path, type, member)                                                          \
	({                                                                                        \
		__u64 offset_ = bpf_core_field_offset(((type *)0)->member);                       \
		typeof(((type *)0)->member) value_;                                               \
		if (offset_ <= DENTRY_HEAD_BYTES - sizeof(__u64))                                 \
			value_ = *(typeof(value_) *)((path)->entry + SHORT_NAME_BYTES + offset_); \
		else                                                                              \
			value_ = BPF_CORE_READ((type *)(path)->copied, member);                   \
		value_;                                                                           \
	})

/* A short name lies in the dentry itself, and so in the copy. */
INLINE bool path_prepend_name(struct path_text *path)
{
	const void *name = ENTRY_MEMBER(path, struct dentry, d_name.name);
	__u64 size = ENTRY_MEMBER(path, struct dentry___descriptors, d_name.len);
	__u64 end = (__u64)name - (__u64)path->copied + size;

	if (size > SHORT_NAME_BYTES || end > DENTRY_HEAD_BYTES || !path_has_room(path, size))
		return path_prepend(path, name, size);
	const __u64 *from = (void *)(path->entry + at_most(end, DENTRY_HEAD_BYTES));
	__u64 *to = (void *)(path_bytes(path) - SHORT_NAME_BYTES);

	for (__u64 i = 0; i < SHORT_NAME_BYTES / sizeof(*to); i++)
		to[i] = from[i];
	path->start -= size;
	return true;
}

/* Goes from the root of a mount to where it is mounted. Returns false at the topmost. */
INLINE bool leave_mount(struct path_text *path)
{
	__u64 offset = bpf_core_field_offset(((struct mount *)0)->mnt);
	struct mount *mount = (void *)path->at.mount - offset;
	struct mount *parent = BPF_CORE_READ(mount, mnt_parent);

	path->at.mount = (void *)parent + offset;
	path->at.entry = BPF_CORE_READ(mount, mnt_mountpoint);
	path->mount_root = BPF_CORE_READ(parent, mnt.mnt_root);
	return parent != mount;
}

/* One step towards the process's own root, so that the path is the one that the process knows. */
static long walk_up(__u32 round, struct decoding_loop *loop)
{
	struct path_text *path = &loop->decoding->path;
	struct dentry *entry = path->at.entry;

	if (entry == path->root.entry && path->at.mount == path->root.mount) {
		path->is_whole = true;
		return 1;
	}
	if (entry == path->mount_root) {
		path->is_whole = !leave_mount(path);
		return ends_loop(path->is_whole);
	}
	copy_entry(path);
	path->at.entry = ENTRY_MEMBER(path, struct dentry, d_parent);
	if (!path_prepend_name(path))
		return 1;
	path_prepend_literal(path, "/");
	/* A file of memfd_create() is in no directory. */
	path->is_whole = path->at.entry == entry;
	return ends_loop(path->is_whole);
}

/* Starts a walk at a struct path in the kernel. */
INLINE void begin_walk(struct path_text *path, const struct path *start)
{
	bpf_probe_read_kernel(&path->at, sizeof(path->at), start);
	path->copied = NULL;
	copy_entry(path);
}

GLOBAL write_path(struct decoding *decoding)
{
	if (!decoding)
		return 0;
	struct task_struct___paths *task = (void *)current_task();
	struct path_text *path = &decoding->path;
	struct vfsmount *mount = path->at.mount;

	path->root = (struct file_place){ task->fs->root.mnt, task->fs->root.dentry };
	path->mount_root = BPF_CORE_READ(mount, mnt_root);
	path->is_deleted = path->at.entry != path->mount_root &&
			   !ENTRY_MEMBER(path, struct dentry___descriptors, d_hash.pprev);
	path->is_whole = false;
	bpf_loop(WALK_MAX_STEPS, walk_up, &(struct decoding_loop){ decoding }, 0);
	if (!path->is_whole)
		path_prepend_literal(path, "...");
	else if (path->start == PATH_MAX_BYTES)
		path_prepend_literal(path, "/");
	return 0;
}

/*
 * Starts a walk at a file. Returns the magic number of its file system if it is in no directory, as
 * pipes and sockets are, and otherwise 0.
 */
INLINE __u64 begin_file(struct path_text *path, struct file___descriptors *file)
{
	begin_walk(path, &((struct file *)file)->f_path);
	return ENTRY_MEMBER(path, struct dentry, d_parent) == path->copied ? file_system_of(file) :
									     0;
}

/* Spells that file as /proc/PID/fd does: by its path, or as pipe:[123] or anon_inode:[eventfd]. */
GLOBAL write_file(struct decoding *decoding, __u64 address, __u64 file_system)
{
	struct file___descriptors *file = (void *)address;

	if (!decoding)
		return 0;
	struct small_text *text = &decoding->text;

	text_clear(text);
	if (file_system == ANON_INODE_FS_MAGIC) {
		path_prepend_name(&decoding->path);
		path_prepend_literal(&decoding->path, "anon_inode:");
		return 0;
	}
	if (file_system == PIPEFS_MAGIC)
		text_put_literal(text, "pipe:[");
	else if (file_system == SOCKFS_MAGIC)
		text_put_literal(text, "socket:[");
	else if (file_system == NSFS_MAGIC)
		text_put_literal(text, "namespace:[");
	else if (file_system == PID_FS_MAGIC)
		text_put_literal(text, "pidfd:[");
	else
		return write_path(decoding);
	text_put_number(text, BPF_CORE_READ(file, f_inode, i_ino), 10);
	text_put(text, ']');
	path_prepend(&decoding->path, text->bytes, text->length);
	return 0;
}

INLINE bool read_name(struct decoding *decoding)
{
	__u64 address = path_address(decoding, argument_at(decoding, decoding->shape.path));

	/* Some calls take no path to mean the descriptor itself. */
	decoding->name[0] = '\0';
	decoding->file_status =
		address && copy_user_string(decoding->name, NAME_ROOM_BYTES, address) < 0 ?
			FILE_LACKS_NAME :
			FILE_IS_KNOWN;
	return decoding->file_status == FILE_IS_KNOWN;
}

/* Puts the name after its directory, which is in decoding->path. */
INLINE void append_name(struct decoding *decoding)
{
	struct path_text *path = &decoding->path;
	const char *name = decoding->name;
	char *end = path->bytes + PATH_MAX_BYTES;

	if (name[0] == '.' && (!name[1] || name[1] == '/'))
		name += name[1] ? 2 : 1;
	else if (name[0] == '/')
		path_clear(path);
	if (!*name)
		return;
	if (path->start < PATH_MAX_BYTES - 1)
		*end++ = '/';
	bpf_probe_read_kernel_str(end, NAME_ROOM_BYTES, name);
}

INLINE bool maps_no_file(const struct decoding *decoding, __u64 index)
{
	return (decoding->shape.flags & SHAPE_MAPS) &&
	       (argument_at(decoding, index - 1) & MAP_ANONYMOUS);
}

/* At the entry. */
GLOBAL find_file(struct decoding *decoding)
{
	if (!decoding)
		return 0;
	bool has_path = decoding->shape.path != NO_ARGUMENT;
	int descriptor = decoding->shape.file == NO_ARGUMENT ?
				 AT_FDCWD :
				 (int)argument_at(decoding, decoding->shape.file);

	path_clear(&decoding->path);
	decoding->file_status = FILE_IS_KNOWN;
	if (has_path && read_name(decoding) && decoding->name[0] == '/') {
		/* It needs no directory. */
	} else if (has_path && descriptor == AT_FDCWD) {
		begin_walk(&decoding->path, &current_task()->fs->pwd);
		write_path(decoding);
	} else if (descriptor >= 0 && !maps_no_file(decoding, decoding->shape.file)) {
		struct file___descriptors *file = file_of(descriptor);

		if (file)
			write_file(decoding, (__u64)file, begin_file(&decoding->path, file));
	}
	if (has_path && decoding->file_status == FILE_IS_KNOWN)
		append_name(decoding);
	return 0;
}

/* At the return. If the path's page was not in memory, the call has brought it in by now. */
GLOBAL finish_file(struct decoding *decoding)
{
	if (decoding && decoding->file_status == FILE_LACKS_NAME && read_name(decoding))
		append_name(decoding);
	return 0;
}
