/* What a thread waits for in a system call other than futex. */
#pragma once

#include "proc/procfs.h"
#include "records.h"
#include "wait/descriptor.h"

struct call_wait {
	const char *kind; /* NULL if the call says no more than its name */
	char *object; /* may be NULL; the caller frees it */
	int fd; /* -1 if there is none, or several */
};

/* What is read from /proc once for all threads. Zeroed, it is empty. */
struct surroundings {
	struct sockets sockets;
	VEC(struct process_status) processes;
};

void surroundings_free(struct surroundings *surroundings);

struct call_wait call_wait_read(struct surroundings *surroundings, const struct event *event,
				const struct stack_record *stack);
