/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Decides whether the current task is in the target, and counts lost events. */
#pragma once

#include "common.h"

#define CGROUP_MAX_DEPTH 32

const volatile struct settings settings;
struct control control;

INLINE __u32 current_pid(void)
{
	if (!settings.scope.pid_namespace.level)
		return bpf_get_current_pid_tgid() >> 32;
	struct task_struct *task = (void *)bpf_get_current_task();

	return task_id_in(BPF_CORE_READ(task, group_leader), &settings.scope.pid_namespace);
}

INLINE __u32 current_tid(void)
{
	if (!settings.scope.pid_namespace.level)
		return bpf_get_current_pid_tgid();
	return task_id_in((void *)bpf_get_current_task(), &settings.scope.pid_namespace);
}

/*
 * Runs the automaton of --comm on the process's name. Each bit of `states` is a place in the glob.
 */
NOINLINE bool comm_matches(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	const volatile struct comm_glob *glob = &settings.scope.comm;
	__u8 name[COMM_BYTES];
	__u32 states = 1;

	BPF_CORE_READ_INTO(&name, task, group_leader, comm);
	for (int i = 0; i < COMM_BYTES - 1 && name[i]; i++)
		states = (states & glob->advances[name[i]]) << 1 | (states & glob->stays);
	return states & glob->accepts;
}

/* bpf_current_task_under_cgroup() needs a kind of map that sleepable programs may not use. */
NOINLINE bool is_in_cgroup(void)
{
	for (int level = 0; level < CGROUP_MAX_DEPTH; level++) {
		__u64 ancestor = bpf_get_current_ancestor_cgroup_id(level);

		if (!ancestor || ancestor == settings.scope.cgroup_id)
			return ancestor;
	}
	return false;
}

INLINE bool is_in_scope(void)
{
	if (settings.scope.kind == SCOPE_MEMBERS) {
		__u32 tgid = bpf_get_current_pid_tgid() >> 32;
		const __u8 *hint = member_hint(tgid);

		return hint && *hint && bpf_map_lookup_elem(&members, &tgid);
	}
	if (settings.scope.kind == SCOPE_ATTACHED)
		return true;
	if (settings.scope.kind == SCOPE_CGROUP && !is_in_cgroup())
		return false;
	__u32 pid = current_pid();

	return pid && pid != settings.scope.ignored_pid;
}

/* A program that would do harm by running twice for one event asks this, or is_wanted(). */
INLINE bool is_current_edition(void)
{
	return settings.edition == control.edition;
}

/* Whether the current task belongs to the target, even if the job is not running. */
INLINE bool is_selected(void)
{
	return is_in_scope() && (!settings.scope.comm.accepts || comm_matches());
}

INLINE bool is_wanted(void)
{
	return control.is_enabled && is_selected() && is_current_edition();
}

INLINE void count_lost(enum loss_cause cause)
{
	__sync_fetch_and_add(&control.lost[cause], 1);
}
