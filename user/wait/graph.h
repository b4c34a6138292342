/* Which thread waits for which, and the cycles among them. */
#pragma once

#include "report/report.h"
#include "wait/futex.h"

struct waiter {
	uint32_t pid, tid, own_tid;
	uint64_t exit_word;
	uint32_t row; /* for the caller to use */
	bool is_on_futex;
	struct futex_wait wait;
	char *lock; /* its name */

	/* Set by wait_graph_link(). */
	const struct waiter *owner; /* of the lock, or the thread that it joins; may be NULL */
	uint32_t absent_owner; /* the tid in the lock, if that thread is not in the graph */
};

/* Zeroed, it is empty. */
struct wait_graph {
	VEC(struct waiter) threads;
};

void wait_graph_free(struct wait_graph *graph);

/* wait may be NULL. The result is valid until the next call. */
struct waiter *wait_graph_add(struct wait_graph *graph, const struct event *event,
			      const struct stack_record *stack, const struct futex_wait *wait,
			      const struct process *process);

/* Reads the owners from the live processes. */
void wait_graph_link(struct wait_graph *graph);

/* Adds the cycles that no timeout will break, and whose threads are all seen to stay in them. */
void wait_graph_add_deadlocks(const struct wait_graph *graph, struct report *report);
