/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The thread that an event is about. It is the current one, except in an iterator, which defines
 * SOURCE_VISITS_TASKS and may sleep to read another task's memory.
 *
 * A source that defines SOURCE_RUNS_IN_KERNEL has events in interrupts too. Those are about no
 * thread: their pid and tid are 0, their comm names the kind of interrupt, and they have no user
 * stack.
 *
 * Follow a task's pointers with BPF_CORE_READ: each direct load costs the verifier a millisecond.
 */
#pragma once

#include "filter.h"

#ifdef SOURCE_VISITS_TASKS

typedef struct task_struct *subject_t;
#define SUBJECT_OF(source) ((source)->task)
/* Linux 6.1 lets no task be passed to a global function. */
#define VERIFIED_ONCE NOINLINE

INLINE bool is_interrupt(subject_t subject)
{
	return false;
}

INLINE struct task_struct *task_of(subject_t subject)
{
	return subject;
}

INLINE long peek(subject_t subject, void *out, __u32 size, __u64 address)
{
	return bpf_copy_from_user_task(out, size, (void *)address, subject, 0);
}

INLINE __u32 pid_of(subject_t subject)
{
	return task_id_in(BPF_CORE_READ(subject, group_leader), &settings.scope.pid_namespace);
}

INLINE __u32 tid_of(subject_t subject)
{
	return task_id_in(subject, &settings.scope.pid_namespace);
}

INLINE void comm_of(subject_t subject, void *comm)
{
	bpf_probe_read_kernel(comm, COMM_BYTES, NULL); /* which clears it */
	bpf_probe_read_kernel_str(comm, COMM_BYTES, subject->comm);
}

INLINE __u32 cpu_of(subject_t subject)
{
	return subject->thread_info.cpu;
}

#else

typedef int subject_t;
#define CURRENT_TASK 0
#define SUBJECT_SOFTIRQ 1
#define SUBJECT_HARDIRQ 2
#define SUBJECT_NMI 3

#ifdef SOURCE_RUNS_IN_KERNEL
/* Such a source's context starts with its subject. */
#define SUBJECT_OF(source) (*(const subject_t *)(source))
#define is_interrupt(subject) ((subject) != CURRENT_TASK)
#else
#define SUBJECT_OF(source) CURRENT_TASK
#define is_interrupt(subject) false
#endif

/* The verifier walks a global function once, and does not follow its outcomes through the rest.
 * Were it not weak, clang would leave unused arguments unset, which the verifier refuses. */
#define VERIFIED_ONCE __attribute__((noinline, weak))

INLINE struct task_struct *task_of(subject_t subject)
{
	return bpf_get_current_task_btf();
}

/* It never waits: a page that is not in memory fails the read, which then gives zeros. */
INLINE long peek(subject_t subject, void *out, __u32 size, __u64 address)
{
	return bpf_probe_read_user(out, size, (void *)address);
}

INLINE __u32 pid_of(subject_t subject)
{
	return is_interrupt(subject) ? 0 : current_pid();
}

INLINE __u32 tid_of(subject_t subject)
{
	return is_interrupt(subject) ? 0 : current_tid();
}

INLINE void comm_of(subject_t subject, void *comm)
{
#ifdef SOURCE_RUNS_IN_KERNEL
	static const char names[][COMM_BYTES] = { "", "[softirq]", "[hardirq]", "[nmi]" };

	if (is_interrupt(subject)) {
		bpf_probe_read_kernel(comm, COMM_BYTES, names[subject & SUBJECT_NMI]);
		return;
	}
#endif
	bpf_get_current_comm(comm, COMM_BYTES);
}

INLINE __u32 cpu_of(subject_t subject)
{
	return bpf_get_smp_processor_id();
}

#endif

INLINE __u64 peek_word(subject_t subject, __u64 address)
{
	__u64 word = 0;

	peek(subject, &word, sizeof(word), address);
	return word;
}
