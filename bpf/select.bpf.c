/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Keeps one job's own members map. A process is judged whenever its name, program or cgroup
 * changes, before it runs on, so a job misses no event of a new process and its hot path is one
 * look-up.
 */
#include "select.h"
#include "members.h"

#define PATH_MAX_DEPTH 64
#define NAME_MAX_BYTES 255

const volatile struct scope_settings outer; /* of the session, beyond which nothing is picked */
const volatile __u32 job, glob_count, wanted_fields;
const volatile bool tells_loader;

/* The loader gives CO-RE only the types that an object knows by their plain names. */
static struct mm_struct unused __attribute__((used));

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u32);
	__type(value, __u64);
} outer_members SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct path_glob);
} globs SEC(".maps");

struct walk {
	struct task_struct___paths *task;
	const char *process_name;
	const struct path_glob *glob;
	__u64 states[PATH_GLOB_WORDS];
	const char *name; /* of the step in the path that is being read */
	__u64 length;
	void *node; /* a dentry or a cgroup */
	struct mount *mount;
	__u64 matched_fields;
};

INLINE __u8 byte_at(const char *address)
{
	__u8 byte;

	bpf_probe_read_kernel(&byte, 1, address);
	return byte;
}

INLINE void step(struct walk *walk, __u8 byte)
{
	const struct path_glob *glob = walk->glob;
	__u64 may_stay = byte != '/' || glob->field == SELECT_NAME ? ~0ULL : 0, carry = 0;

	for (int i = 0; i < PATH_GLOB_WORDS; i++) {
		__u64 leaving = walk->states[i] & glob->advances[byte][i];

		walk->states[i] =
			leaving << 1 | carry | (walk->states[i] & glob->stays[i] & may_stay);
		carry = leaving >> 63;
	}
}

static long find_end(__u32 index, struct walk *walk)
{
	return !byte_at(walk->name + index);
}

static long read_byte(__u32 index, struct walk *walk)
{
	step(walk, byte_at(walk->name + walk->length - 1 - index));
	return 0;
}

INLINE void read_name(struct walk *walk, const void *name)
{
	walk->name = name;
	walk->length = bpf_loop(NAME_MAX_BYTES + 1, find_end, walk, 0) - 1;
	bpf_loop(walk->length, read_byte, walk, 0);
}

/* Returns whether it is a match. */
INLINE bool conclude(struct walk *walk)
{
	__u64 accepted = 0;

	for (int i = 0; i < PATH_GLOB_WORDS; i++)
		accepted |= walk->states[i] & walk->glob->accepts[i];
	if (accepted)
		walk->matched_fields |= 1 << (walk->glob->field & 31);
	return accepted;
}

/* Returns whether the walk is over. */
INLINE bool read_step(struct walk *walk, const void *name)
{
	read_name(walk, name);
	step(walk, '/');
	return !walk->glob->is_anchored && conclude(walk);
}

INLINE struct mount *mount_of(struct vfsmount *part)
{
	return (void *)part - bpf_core_field_offset(((struct mount *)0)->mnt);
}

/* The path is the one that the process itself sees. */
static long climb_files(__u32 depth, struct walk *walk)
{
	struct task_struct___paths *task = walk->task;
	struct dentry *entry = walk->node;
	struct mount *mount = walk->mount;

	if (entry == BPF_CORE_READ(task, fs, root.dentry) &&
	    mount == mount_of(BPF_CORE_READ(task, fs, root.mnt))) {
		conclude(walk);
		return 1;
	}
	if (entry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		walk->node = BPF_CORE_READ(mount, mnt_mountpoint);
		walk->mount = BPF_CORE_READ(mount, mnt_parent);
		return walk->mount == mount;
	}
	walk->node = BPF_CORE_READ(entry, d_parent);
	return read_step(walk, BPF_CORE_READ(entry, d_name.name)) || walk->node == entry;
}

/* A match may end at any level, for a cgroup includes those below it. */
static long climb_cgroups(__u32 depth, struct walk *walk)
{
	struct cgroup *group = walk->node;

	walk->states[0] |= 1;
	walk->node = BPF_CORE_READ(group, self.parent, cgroup);
	if (walk->node)
		return read_step(walk, BPF_CORE_READ(group, kn, name));
	conclude(walk);
	return 1;
}

static long try_glob(__u32 index, struct walk *walk)
{
	const struct path_glob *glob = bpf_map_lookup_elem(&globs, &index);
	struct task_struct___paths *task = walk->task;

	if (!glob)
		return 1;
	walk->glob = glob;
	/* This is 1 and then zeroes, in a way that the verifier does not try to follow. */
	for (int i = 0; i < PATH_GLOB_WORDS; i++)
		walk->states[i] = (glob->field >> 8) + !i;
	if (glob->field == SELECT_NAME) {
		read_name(walk, walk->process_name);
		conclude(walk);
	} else if (glob->field == SELECT_EXE) {
		struct file *program = BPF_CORE_READ(task, mm, exe_file);

		walk->node = BPF_CORE_READ(program, f_path.dentry);
		walk->mount = mount_of(BPF_CORE_READ(program, f_path.mnt));
		if (program)
			bpf_loop(PATH_MAX_DEPTH, climb_files, walk, 0);
	} else {
		walk->node = BPF_CORE_READ(task, cgroups, dfl_cgrp);
		bpf_loop(PATH_MAX_DEPTH, climb_cgroups, walk, 0);
	}
	return 0;
}

INLINE bool is_in_session(struct task_struct___paths *task, __u32 tgid)
{
	if (outer.kind == SCOPE_MEMBERS)
		return bpf_map_lookup_elem(&outer_members, &tgid);
	return outer.kind == SCOPE_ALL || task_is_in_cgroup(task, outer.cgroup_id);
}

/* Global, so that the verifier walks it once. name is NULL unless the process is about to get it.
 */
__attribute__((noinline)) int judge(__u64 task_address, __u64 name)
{
	struct task_struct *task = (void *)task_address;
	struct walk walk = { .task = (void *)task, .process_name = (const char *)name };
	__u32 tgid = BPF_CORE_READ(task, tgid), pid = task_id_in(task, &outer.pid_namespace);

	if (BPF_CORE_READ(task, pid) != (int)tgid || !pid || pid == outer.ignored_pid)
		return 0;
	if (!name)
		walk.process_name = (void *)task + bpf_core_field_offset(task->comm);
	bool is_inside = is_in_session(walk.task, tgid);

	if (is_inside)
		bpf_loop(glob_count, try_glob, &walk, 0);
	if (!is_inside || walk.matched_fields != wanted_fields) {
		if (bpf_map_lookup_elem(&members, &tgid))
			bpf_map_delete_elem(&members, &tgid);
		return 0;
	}
	add_member(task);
	if (tells_loader)
		tell_loader(pid, job, EVENT_SELECTED);
	return 0;
}

/* Runs once, after the tracepoints are attached, so that no process falls between. */
SEC("iter/task")
int adopt(struct bpf_iter__task *context)
{
	__u64 task;

	/* The verifier would not pass the pointer itself for a number. */
	bpf_probe_read_kernel(&task, sizeof(task), &(void *){ context->task });
	if (task)
		judge(task, 0);
	return 0;
}

SEC("raw_tp/sched_process_fork")
int on_fork(__u64 *arguments)
{
	return judge(arguments[1], 0);
}

SEC("raw_tp/sched_process_exec")
int on_exec(__u64 *arguments)
{
	return judge(arguments[0], 0);
}

/* In an exec it is too early: the loader would still find the old program's files. */
SEC("raw_tp/task_rename")
int on_rename(__u64 *arguments)
{
	struct task_struct___paths *task = (void *)arguments[0];

	return BPF_CORE_READ_BITFIELD_PROBED(task, in_execve) ? 0 :
								judge(arguments[0], arguments[1]);
}

SEC("raw_tp/cgroup_attach_task")
int on_move(__u64 *arguments)
{
	return judge(arguments[2], 0);
}
