/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Applies a job's `select` patterns, and keeps the processes that match in the job's own `members`
 * map. A process is matched again whenever its name, program or cgroup changes, before it runs on.
 * So a job misses no event of a new process, and its hot path is a single lookup.
 *
 * The kernel gives a path only as a chain from the leaf to the root. Each glob is therefore
 * compiled backwards into an automaton (struct path_glob), and is fed the path's bytes in reverse:
 * /usr/bin/sh is read as "hs/nib/rsu/".
 */
#include "select.h"
#include "members.h"

#define PATH_MAX_DEPTH 64
#define NAME_MAX_BYTES 255

const volatile struct scope_settings outer; /* the session's scope; a job selects only within it */
const volatile __u32 job, glob_count, wanted_fields;
const volatile bool reads_v1; /* the pids controller is in a hierarchy of cgroup v1 */

/* The loader passes CO-RE only the kernel types that an object names, so this names mm_struct. */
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
	const char *name; /* the path component that is being read */
	__u64 length;
	void *node; /* a dentry or a cgroup */
	struct mount *mount;
	struct cgroup *v1_group; /* the task's, of the pids controller; or NULL */
	__u64 matched_fields;
};

INLINE __u8 byte_at(const char *address)
{
	__u8 byte;

	bpf_probe_read_kernel(&byte, 1, address);
	return byte;
}

INLINE void advance(struct walk *walk, __u8 byte)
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
	advance(walk, byte_at(walk->name + walk->length - 1 - index));
	return 0;
}

INLINE void read_name(struct walk *walk, const void *name)
{
	walk->name = name;
	walk->length = bpf_loop(NAME_MAX_BYTES + 1, find_end, walk, 0) - 1;
	bpf_loop(walk->length, read_byte, walk, 0);
}

/* Records and returns whether the automaton is in an accepting state. */
INLINE bool check_match(struct walk *walk)
{
	__u64 accepted = 0;

	for (int i = 0; i < PATH_GLOB_WORDS; i++)
		accepted |= walk->states[i] & walk->glob->accepts[i];
	if (accepted)
		walk->matched_fields |= 1 << (walk->glob->field & 31);
	return accepted;
}

/* Feeds in one component of a path. Returns whether that decides the match. */
INLINE bool read_component(struct walk *walk, const void *name)
{
	read_name(walk, name);
	advance(walk, '/');
	return !walk->glob->is_anchored && check_match(walk);
}

INLINE struct mount *mount_of(struct vfsmount *part)
{
	return (void *)part - bpf_core_field_offset(((struct mount *)0)->mnt);
}

/* One step from a dentry towards the process's own root, so the path is as the process sees it. */
static long walk_up_files(__u32 depth, struct walk *walk)
{
	struct task_struct___paths *task = walk->task;
	struct dentry *entry = walk->node;
	struct mount *mount = walk->mount;

	if (entry == BPF_CORE_READ(task, fs, root.dentry) &&
	    mount == mount_of(BPF_CORE_READ(task, fs, root.mnt))) {
		check_match(walk);
		return 1;
	}
	if (entry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		walk->node = BPF_CORE_READ(mount, mnt_mountpoint);
		walk->mount = BPF_CORE_READ(mount, mnt_parent);
		return walk->mount == mount;
	}
	walk->node = BPF_CORE_READ(entry, d_parent);
	return read_component(walk, BPF_CORE_READ(entry, d_name.name)) || walk->node == entry;
}

/* A match may start at any level, because a cgroup includes the cgroups below it. */
static long walk_up_cgroups(__u32 depth, struct walk *walk)
{
	struct cgroup *group = walk->node;

	walk->states[0] |= 1;
	walk->node = BPF_CORE_READ(group, self.parent, cgroup);
	if (walk->node)
		return read_component(walk, BPF_CORE_READ(group, kn, name));
	check_match(walk);
	return 1;
}

/* A controller's number depends on the kernel's config, so we go by its name. */
static long find_v1_group(__u32 index, struct walk *walk)
{
	struct task_struct___paths *task = walk->task;
	struct css_set *groups = BPF_CORE_READ(task, cgroups);
	struct cgroup_subsys_state *state = NULL;
	__u64 name = 0, pids = 0;

	bpf_probe_read_kernel(&state, sizeof(void *),
			      (void *)groups + bpf_core_field_offset(groups->subsys) +
				      index * sizeof(void *));
	bpf_probe_read_kernel_str(&name, sizeof(name), BPF_CORE_READ(state, ss, name));
	__builtin_memcpy(&pids, "pids", 4);
	if (name == pids)
		walk->v1_group = BPF_CORE_READ(state, cgroup);
	return name == pids;
}

/*
 * The initial state is {1, 0, 0, 0}. field >> 8 is 0, but keeps the verifier from tracking the
 * exact values.
 */
INLINE void reset_states(struct walk *walk, const struct path_glob *glob)
{
	for (int i = 0; i < PATH_GLOB_WORDS; i++)
		walk->states[i] = (glob->field >> 8) + !i;
}

static long try_glob(__u32 index, struct walk *walk)
{
	const struct path_glob *glob = bpf_map_lookup_elem(&globs, &index);
	struct task_struct___paths *task = walk->task;

	if (!glob)
		return 1;
	walk->glob = glob;
	reset_states(walk, glob);
	if (glob->field == SELECT_NAME) {
		read_name(walk, walk->process_name);
		check_match(walk);
	} else if (glob->field == SELECT_EXE) {
		struct file *program = BPF_CORE_READ(task, mm, exe_file);

		walk->node = BPF_CORE_READ(program, f_path.dentry);
		walk->mount = mount_of(BPF_CORE_READ(program, f_path.mnt));
		if (program)
			bpf_loop(PATH_MAX_DEPTH, walk_up_files, walk, 0);
	} else {
		walk->node = BPF_CORE_READ(task, cgroups, dfl_cgrp);
		bpf_loop(PATH_MAX_DEPTH, walk_up_cgroups, walk, 0);
		if (!reads_v1)
			return 0;
		reset_states(walk, glob);
		walk->node = walk->v1_group;
		bpf_loop(PATH_MAX_DEPTH, walk_up_cgroups, walk, 0);
	}
	return 0;
}

INLINE bool is_in_session(struct task_struct___paths *task, __u32 tgid)
{
	if (outer.kind == SCOPE_MEMBERS)
		return bpf_map_lookup_elem(&outer_members, &tgid);
	return outer.kind == SCOPE_ALL || task_is_in_cgroup(task, outer.cgroup_id);
}

/*
 * Adds a process to `members` or removes it. name is the name that it is about to get, or NULL. The
 * function is global, so that the verifier checks it only once.
 */
__attribute__((noinline)) int update_membership(__u64 task_address, __u64 name)
{
	struct task_struct *task = (void *)task_address;
	struct walk walk = { .task = (void *)task, .process_name = (const char *)name };
	__u32 tgid = BPF_CORE_READ(task, tgid), pid = task_id_in(task, &outer.pid_namespace);

	if (BPF_CORE_READ(task, pid) != (int)tgid || !pid || pid == outer.ignored_pid)
		return 0;
	if (!name)
		walk.process_name = (void *)task + bpf_core_field_offset(task->comm);
	bool is_inside = is_in_session(walk.task, tgid);

	if (is_inside && reads_v1)
		bpf_loop(bpf_core_field_size(((struct css_set *)0)->subsys) / sizeof(void *),
			 find_v1_group, &walk, 0);
	/*
	 * If the verifier knows that a loop has no rounds, it drops the callback as dead code.
	 * Linux 6.12 then stumbles over the callback's address, warns, and refuses the program.
	 */
	if (is_inside && glob_count)
		bpf_loop(glob_count, try_glob, &walk, 0);
	if (!is_inside || walk.matched_fields != wanted_fields) {
		if (bpf_map_lookup_elem(&members, &tgid))
			bpf_map_delete_elem(&members, &tgid);
		return 0;
	}
	add_member(task);
	tell_loader(pid, job, EVENT_SELECTED);
	return 0;
}

/*
 * Matches the processes that already exist. It runs once, after the tracepoints are attached, so
 * that none is missed.
 */
SEC("iter/task")
int adopt(struct bpf_iter__task *context)
{
	__u64 task;

	/* The verifier does not let a pointer be passed as a number, so we copy its bits. */
	bpf_probe_read_kernel(&task, sizeof(task), &(void *){ context->task });
	if (task)
		update_membership(task, 0);
	return 0;
}

SEC("raw_tp/sched_process_fork")
int on_fork(__u64 *arguments)
{
	return update_membership(arguments[1], 0);
}

SEC("raw_tp/sched_process_exec")
int on_exec(__u64 *arguments)
{
	return update_membership(arguments[0], 0);
}

/*
 * A rename during an exec is left to on_exec(). Now the loader would still find the old program's
 * files.
 */
SEC("raw_tp/task_rename")
int on_rename(__u64 *arguments)
{
	struct task_struct___paths *task = (void *)arguments[0];

	return BPF_CORE_READ_BITFIELD_PROBED(task, in_execve) ?
		       0 :
		       update_membership(arguments[0], arguments[1]);
}

SEC("raw_tp/cgroup_attach_task")
int on_move(__u64 *arguments)
{
	return update_membership(arguments[2], 0);
}
