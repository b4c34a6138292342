/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What every uprobe program needs. They may sleep, and so can read pages that are not in memory
 * yet. */
#pragma once

#define SOURCE_MAY_SLEEP
#include "spans.h"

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

INLINE void source_span_key(const struct source_context *source, struct span_key *key)
{
	key->words[0] = bpf_get_current_pid_tgid();
}

/* The commonest queries fit on our stack, which saves looking for the thread's space. */
struct small_scratch {
	struct event_key key;
	__u8 cells[64];
};

INLINE bool is_small(void)
{
	return !has_spans() && settings.sums_in_kernel && settings.program.step_count <= 2 &&
	       settings.program.cell_bytes <= sizeof(((struct small_scratch *)0)->cells);
}

#define SPARE_STATES_MAX_COUNT 1024

bool has_spare_states;
__u8 fresh_state[THREAD_STORAGE_MAX_BYTES];

/*
 * Defines name(), which gives the current thread's state or NULL, and name_spare(), which gives it
 * only if it is a spare.
 *
 * While one thread is preempted inside task storage, Linux 6.12 creates none for other threads on
 * that CPU. Those borrow a spare state from a hash map. The program gives it back with
 * name_release() before it ends, so only threads that are inside a probe at once can fill the map.
 */
#define DEFINE_PREEMPTIBLE_STATE(name, state_type)                                                \
	DEFINE_THREAD_STORAGE(name##_storage, state_type)                                         \
                                                                                                  \
	struct {                                                                                  \
		__uint(type, BPF_MAP_TYPE_HASH);                                                  \
		__uint(map_flags, BPF_F_NO_PREALLOC);                                             \
		__uint(max_entries, SPARE_STATES_MAX_COUNT);                                      \
		__type(key, __u64);                                                               \
		__uint(value_size, sizeof(state_type));                                           \
	} name##_spares SEC(".maps");                                                             \
                                                                                                  \
	INLINE state_type *name##_spare(void)                                                     \
	{                                                                                         \
		if (!has_spare_states)                                                            \
			return NULL;                                                              \
		return bpf_map_lookup_elem(&name##_spares,                                        \
					   &(__u64){ bpf_get_current_pid_tgid() });               \
	}                                                                                         \
                                                                                                  \
	INLINE void name##_release(void)                                                          \
	{                                                                                         \
		if (has_spare_states)                                                             \
			bpf_map_delete_elem(&name##_spares,                                       \
					    &(__u64){ bpf_get_current_pid_tgid() });              \
	}                                                                                         \
                                                                                                  \
	INLINE state_type *name(void)                                                             \
	{                                                                                         \
		state_type *state =                                                               \
			name##_spare() ?:                                                         \
				bpf_task_storage_get(&name##_storage, bpf_get_current_task_btf(), \
						     NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);       \
                                                                                                  \
		if (state)                                                                        \
			return state;                                                             \
		has_spare_states = true;                                                          \
		bpf_map_update_elem(&name##_spares, &(__u64){ bpf_get_current_pid_tgid() },       \
				    fresh_state, BPF_NOEXIST);                                    \
		return name##_spare();                                                            \
	}

DEFINE_PREEMPTIBLE_STATE(thread_scratch, struct scratch)
