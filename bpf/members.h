/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Helpers for the programs that maintain `members`, the map of the processes that are traced. */
#pragma once

#include "common.h"
#include "paths.h"

#define CGROUP_SEARCH_MAX_DEPTH 64

__u64 missed_members;

INLINE void add_member(struct task_struct *leader)
{
	__u32 tgid = BPF_CORE_READ(leader, tgid);
	__u64 start_time = BPF_CORE_READ(leader, start_time);
	__u8 *hint = member_hint(tgid);

	if (hint)
		*hint = 1;
	if (bpf_map_update_elem(&members, &tgid, &start_time, BPF_ANY))
		__sync_fetch_and_add(&missed_members, 1);
}

struct cgroup_search {
	struct cgroup *at;
	__u64 wanted_id;
};

static long try_cgroup(__u32 depth, struct cgroup_search *search)
{
	struct cgroup *group = search->at;

	if (!group || BPF_CORE_READ(group, kn, id) == search->wanted_id)
		return 1;
	search->at = BPF_CORE_READ(group, self.parent, cgroup);
	return 0;
}

/* Whether a task is in the cgroup with that id, or in one below it. */
INLINE bool task_is_in_cgroup(void *address, __u64 id)
{
	struct task_struct___paths *task = address;
	struct cgroup_search search = { BPF_CORE_READ(task, cgroups, dfl_cgrp), id };

	bpf_loop(CGROUP_SEARCH_MAX_DEPTH, try_cgroup, &search, 0);
	struct cgroup *group = search.at;

	return group && BPF_CORE_READ(group, kn, id) == id;
}

/* Sends the loader an event that only carries a flag, and wakes it. */
NOINLINE void tell_loader(__u32 pid, __u32 job_number, __u32 flag)
{
	struct event word = {
		.time_ns = bpf_ktime_get_ns(), .pid = pid, .job = job_number, .flags = flag
	};

	if (bpf_ringbuf_output(&events, &word, sizeof(word), BPF_RB_FORCE_WAKEUP))
		__sync_fetch_and_add(&missed_members, 1);
}

/* Not at sched_process_exit, because a process still runs after that, to free its memory. */
SEC("raw_tp/sched_process_free")
int on_free(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	__u32 pid = BPF_CORE_READ(task, pid);
	const __u64 *start_time = bpf_map_lookup_elem(&members, &pid);

	if (start_time && *start_time == BPF_CORE_READ(task, start_time))
		bpf_map_delete_elem(&members, &pid);
	return 0;
}
