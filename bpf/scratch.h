/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where an event is built, for it does not fit on a BPF stack. */
#pragma once

#include "filter.h"
#include "workspace.h"

struct scratch {
	struct event event;
	__u8 cells[PROGRAM_MAX_CELL_BYTES];
	struct workspace space;
};

/* For programs that cannot be preempted: one for each that can interrupt another. */
#define DEFINE_CPU_SCRATCHES(count)                             \
	struct {                                                \
		__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);        \
		__uint(max_entries, count);                     \
		__type(key, __u32);                             \
		__type(value, struct scratch);                  \
	} scratches SEC(".maps");                               \
                                                                \
	INLINE struct scratch *cpu_scratch(__u32 index)         \
	{                                                       \
		return bpf_map_lookup_elem(&scratches, &index); \
	}

/* Linux 7.3 creates no task storage that needs more than 8 KiB, its own header included. */
#define THREAD_STORAGE_MAX_BYTES (8192 - 256)

/* For those that can, or that keep it from one event to the next, it belongs to the thread. */
#define DEFINE_THREAD_STORAGE(name, state_type)                        \
	_Static_assert(sizeof(state_type) <= THREAD_STORAGE_MAX_BYTES, \
		       "too large for task storage");                  \
	struct {                                                       \
		__uint(type, BPF_MAP_TYPE_TASK_STORAGE);               \
		__uint(map_flags, BPF_F_NO_PREALLOC);                  \
		__type(key, int);                                      \
		__type(value, state_type);                             \
	} name SEC(".maps");

#define DEFINE_THREAD_STATE(state_type)                                                  \
	DEFINE_THREAD_STORAGE(thread_states, state_type)                                 \
                                                                                         \
	INLINE state_type *thread_state(void)                                            \
	{                                                                                \
		state_type *state =                                                      \
			task_storage_create(&thread_states, bpf_get_current_task_btf()); \
                                                                                         \
		if (!state)                                                              \
			count_lost(LOSS_THREAD_STATE);                                   \
		return state;                                                            \
	}
