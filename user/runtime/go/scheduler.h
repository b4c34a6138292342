/* Where the scheduler of one Go process keeps its goroutines, and how it describes each. */
#pragma once

#include "runtime/go/table.h"
#include "runtime/runtime.h"

#define GO_G_MAX_BYTES 1024
#define GO_WAIT_REASON_COUNT 128

/* Values of g.atomicstatus. */
enum go_status {
	GO_RUNNABLE = 1,
	GO_RUNNING = 2,
	GO_IN_SYSCALL = 3,
	GO_WAITING = 4,
	GO_COPYING_STACK = 8,
	GO_PREEMPTED = 9,
	GO_LEAKED = 10,
};

/* The members of runtime.g that we read. */
enum go_member {
	G_STACK,
	G_THREAD,
	G_SCHED,
	G_SYSCALL_SP,
	G_SYSCALL_PC,
	G_STATUS,
	G_ID,
	G_WAIT_SINCE,
	G_WAIT_REASON,
	G_TRACKING_SEQUENCE,
	G_CREATOR_PC,
	G_START_PC,
	G_PARENT_ID, /* from Go 1.21 */
	G_MEMBER_COUNT,
};

struct go_scheduler {
	uint64_t allgs; /* the address of runtime.allgs, which only grows */
	int32_t offsets[G_MEMBER_COUNT]; /* -1 for one that this version lacks */
	size_t g_bytes; /* enough to hold all of those */
	string_vec wait_reasons; /* runtime.waitReasonStrings; empty if it was not found */
};

/* If two readings of a g are equal, it has not run in between. So this must have no padding. */
struct goroutine {
	uint64_t id, parent_id;
	uint64_t stack_low, stack_high;
	uint64_t sp, pc, link; /* where it left off; the last is for a link register */
	uint64_t creator_pc, start_pc;
	uint32_t status; /* without the bit that the collector sets while it scans the stack */
	uint16_t wait_reason;
	uint16_t sequence; /* it goes up each time that the goroutine stops running */
};

/* -EAGAIN if the runtime has not started up, and -ENOENT if it is not as we expect. */
int go_scheduler_find(const struct runtime_process *process, pid_t tid, struct go_table *table,
		      struct go_scheduler *scheduler);
void go_scheduler_free(struct go_scheduler *scheduler);

/* Replaces addresses with those of each g, dead ones too; but with at most max_count. */
int go_scheduler_list(const struct go_scheduler *scheduler, pid_t tid, size_t max_count,
		      u64_vec *addresses);

/* bytes are the first g_bytes of a g. waiting_since_ns gets 0 until a collection has met it. */
struct goroutine go_scheduler_parse(const struct go_scheduler *scheduler, const uint8_t *bytes,
				    uint64_t *waiting_since_ns);
