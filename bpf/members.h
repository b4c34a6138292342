/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* For the programs that keep a members map. */
#pragma once

#include "common.h"

__u64 missed_members;

INLINE void add_member(struct task_struct *leader)
{
	__u32 tgid = BPF_CORE_READ(leader, tgid);
	__u64 start_time = BPF_CORE_READ(leader, start_time);

	if (bpf_map_update_elem(&members, &tgid, &start_time, BPF_ANY))
		__sync_fetch_and_add(&missed_members, 1);
}

/* Not at exit, for a process still works after that: it has memory to give back. */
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
