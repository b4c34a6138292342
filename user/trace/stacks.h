/* Turns the kernel's copy of a stack into places. It also keeps the JIT names that those need
 * current. */
#pragma once

#include "base/cursor.h"
#include "proc/tracker.h"
#include "records.h"
#include "trace/batch.h"

struct stacks;

struct stacks *stacks_new(void);
void stacks_free(struct stacks *stacks);

/* Reads the stack record at the cursor, and sets the stack, its flag and the cut reason of id. */
void stacks_add(struct stacks *stacks, struct tracker *tracker, const struct event *event,
		struct cursor *record, struct batch *batch, struct row_id *id);

/* Between these two calls, a process's perf map is followed. */
void stacks_watch(struct stacks *stacks, struct process *process);
void stacks_unwatch(struct stacks *stacks, struct process *process);

/* Reads new JIT names. Returns the nanoseconds after which that is worth doing again. */
uint64_t stacks_refresh_names(struct stacks *stacks);
uint64_t stacks_bad_map_lines(const struct stacks *stacks);
