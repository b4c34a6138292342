/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What every BPF object has: the licence, the maps that all share, and pids as the loader sees
 * them. */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "records.h"
#include "settings.h"

#define NOINLINE static __attribute__((noinline))

char licence[] SEC("license") = "Dual BSD/GPL";

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} events SEC(".maps");

/* From a target's global pid to its start time, which tells it from a later owner of the pid. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 32768);
	__type(key, __u32);
	__type(value, __u64);
} members SEC(".maps");

/*
 * Every process on the machine pays for the test that it is no member, at each system call or
 * context switch. This spares nearly all of them the search of a hash table. A hint is set when a
 * process joins, and never cleared, so only a clear one decides anything.
 */
struct member_hints {
	__u8 by_pid[8192];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct member_hints);
} member_hints SEC(".maps");

INLINE __u8 *member_hint(__u32 tgid)
{
	struct member_hints *hints = bpf_map_lookup_elem(&member_hints, &(__u32){ 0 });

	return hints ? &hints->by_pid[tgid % sizeof(hints->by_pid)] : NULL;
}

/*
 * A task's storage in a map, which is made if it has none. The kernel allocates it without waiting
 * for any lock, so an attempt can fail only because another CPU is allocating too.
 */
INLINE void *task_storage_create(void *map, struct task_struct *task)
{
	void *storage = NULL;

	for (int attempt = 0; attempt < 4 && !storage; attempt++)
		storage = bpf_task_storage_get(map, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	return storage;
}

/* What a callback of bpf_loop() returns. Linux 6.1 cannot see that a computed truth is 0 or 1. */
INLINE long ends_loop(bool is_done)
{
	long result = is_done;

	barrier_var(result);
	return result & 1;
}

/*
 * Returns the size of the string with its terminator, or an error. Older kernels, 6.12 among them,
 * return 0 for an empty one.
 */
INLINE long copy_user_string(void *out, __u32 size, __u64 address)
{
	return bpf_probe_read_user_str(out, size, (void *)address) ?: 1;
}

INLINE struct upid *pid_at_level(struct pid *pid, __u64 level)
{
	return (void *)pid + bpf_core_field_offset(pid->numbers) +
	       level * bpf_core_type_size(struct upid);
}

/* A task's id in a namespace, or 0. The helper for this fails for tasks in nested namespaces. */
INLINE __u32 task_id_in(struct task_struct *task, const volatile struct pid_namespace_id *space)
{
	if (!space->level)
		return BPF_CORE_READ(task, pid);
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *number = pid_at_level(pid, space->level);

	if (BPF_CORE_READ(pid, level) < space->level ||
	    (__u64)BPF_CORE_READ(number, ns) != space->address)
		return 0;
	return BPF_CORE_READ(number, nr);
}

INLINE __u32 task_own_id(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *number = pid_at_level(pid, BPF_CORE_READ(pid, level));

	return BPF_CORE_READ(number, nr);
}
