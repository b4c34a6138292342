/* What a thread in a futex call waits for, and who holds that. */
#pragma once

#include "records.h"
#include "runtime/wait.h"
#include "wait/primitive.h"

struct futex_wait {
	uint32_t pid, tid;
	uint64_t word_address; /* of the futex */
	uint64_t lock_address; /* of the structure around it */
	uint32_t expected;
	struct primitive primitive;
	struct runtime_wait explained; /* zeros unless a runtime knows the wait better than we do */
	bool is_timed, is_shared, inherits_priority;
	size_t depth; /* the innermost frames that belong to the primitive */
};

/* The futex that a thread waits on; 0 if it is in no such call. */
uint64_t futex_slept_on(const struct stack_record *stack);

/* False if the thread is not in a futex call. */
bool futex_wait_read(struct primitives *primitives, const struct event *event,
		     const struct stack_record *stack, const unwound_vec *frames,
		     struct futex_wait *wait);

/* Replaces what the native frames show by what a runtime knows. */
void futex_wait_explain(struct futex_wait *wait, const struct runtime_wait *explained);

/* The lock's symbol, its place in a file, or its address. The caller frees it. */
char *futex_lock_name(const struct futex_wait *wait, const struct process *process);

/* Whether the primitive can tell its owner at all. */
bool futex_records_owner(const struct futex_wait *wait);
/* The owner's thread id, in its own PID namespace, as the lock records it now; or 0. */
uint32_t futex_read_owner(const struct futex_wait *wait);
