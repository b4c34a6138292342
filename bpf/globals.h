/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The step of uaddr(). */
#pragma once

#include "filter.h"
#include "global_key.h"

#define FORKS_MAX_DEPTH 4

/* The loader sets its size, and leaves it out of a job that has no uaddr(). */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, struct global_key);
	__type(value, struct global_place);
} globals SEC(".maps");

struct mm_struct___layout {
	unsigned long start_code, end_code, start_data, end_data, start_stack;
} __attribute__((preserve_access_index));

INLINE __u64 address_in_program(struct mm_struct___layout *memory, struct global_key *key)
{
	__u64 start = BPF_CORE_READ(memory, start_code);

	key->end_code = BPF_CORE_READ(memory, end_code) - start;
	key->start_data = BPF_CORE_READ(memory, start_data) - start;
	key->end_data = BPF_CORE_READ(memory, end_data) - start;
	const struct global_place *place = bpf_map_lookup_elem(&globals, key);

	return place && place->address ? start + place->address : 0;
}

INLINE __u64 address_in_library(struct task_struct *task, struct global_key *key)
{
	__u64 forked_ns = ~0ULL;

	for (int depth = 0; depth < FORKS_MAX_DEPTH; depth++) {
		task = BPF_CORE_READ(task, group_leader);
		key->pid = task_id_in(task, &settings.scope.pid_namespace);
		const struct global_place *place = bpf_map_lookup_elem(&globals, key);

		if (place)
			return place->mapped_ns < forked_ns ? place->address : 0;
		forked_ns = BPF_CORE_READ(task, start_time);
		task = BPF_CORE_READ(task, real_parent);
	}
	return 0;
}

NOINLINE void find_global(struct cell *to, __u32 symbol)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct mm_struct___layout *memory = (void *)BPF_CORE_READ(task, mm);
	struct global_key key = { .symbol = symbol };
	__u64 address = address_in_program(memory, &key);

	if (!address) {
		key.start_data = key.end_data = 0;
		key.start_stack = BPF_CORE_READ(memory, start_stack);
		address = address_in_library(task, &key);
	}
	*to = address ? (struct cell){ address, CELL_UNSIGNED } : cell_null();
}
