/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What every uprobe program needs. They may sleep, and so can read pages that are not in memory
 * yet. */
#pragma once

#define SOURCE_MAY_SLEEP
#include "sums.h"

/* Always false, but the compiler cannot know. */
#define NEVER (settings.job == ~0U)

/*
 * Every uprobe program starts with this. From Linux 6.13, a program with a large frame gets a stack
 * that belongs to the CPU, which two threads then share when one is preempted; that can panic the
 * kernel. A program that holds a tail call keeps its own stack. The kernel notes the call before it
 * finds that it is never made, so it needs no program array, which a sleeping program may not use.
 */
INLINE void keep_own_stack(void *context)
{
	if (NEVER)
		bpf_tail_call(context, NULL, 0);
}

INLINE bool source_is_in_kernel(const struct source_context *source)
{
	return false;
}

/* The commonest queries fit on our stack, which saves looking for the thread's space. */
struct small_scratch {
	struct event event;
	__u8 cells[64];
};

INLINE bool is_small(void)
{
	return settings.sums_in_kernel && settings.program.step_count <= 2 &&
	       settings.program.cell_bytes <= sizeof(((struct small_scratch *)0)->cells);
}

#define SPARE_STATES_MAX_COUNT 1024

struct thread_id {
	__u64 pid_tgid, start_time;
};

bool has_spare_states;

/*
 * While one thread is preempted inside task storage, Linux 6.12 gives none to other threads on that
 * CPU. Those get a spare state, and keep it. Like thread_state(), but it counts no loss.
 */
#define DEFINE_PREEMPTIBLE_STATE(state_type)                                               \
	DEFINE_THREAD_STORAGE(state_type)                                                  \
                                                                                           \
	struct {                                                                           \
		__uint(type, BPF_MAP_TYPE_HASH);                                           \
		__uint(map_flags, BPF_F_NO_PREALLOC);                                      \
		__uint(max_entries, SPARE_STATES_MAX_COUNT);                               \
		__type(key, struct thread_id);                                             \
		__uint(value_size, sizeof(state_type));                                    \
	} spare_states SEC(".maps");                                                       \
                                                                                           \
	__u8 fresh_state[sizeof(state_type)];                                              \
                                                                                           \
	INLINE state_type *preemptible_state(void)                                         \
	{                                                                                  \
		struct task_struct *task = bpf_get_current_task_btf();                     \
		struct thread_id id = { bpf_get_current_pid_tgid(), task->start_time };    \
		state_type *state =                                                        \
			has_spare_states ? bpf_map_lookup_elem(&spare_states, &id) : NULL; \
                                                                                           \
		if (!state)                                                                \
			state = bpf_task_storage_get(&thread_states, task, NULL,           \
						     BPF_LOCAL_STORAGE_GET_F_CREATE);      \
		if (state)                                                                 \
			return state;                                                      \
		has_spare_states = true;                                                   \
		bpf_map_update_elem(&spare_states, &id, fresh_state, BPF_NOEXIST);         \
		return bpf_map_lookup_elem(&spare_states, &id);                            \
	}
