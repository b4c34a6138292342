/* What a thread waits for in a system call other than futex. */
#pragma once

#include "proc/procfs.h"
#include "records.h"
#include "wait/descriptor.h"
#include "wait/file_lock.h"

struct call_wait {
	const char *kind; /* NULL if the call says no more than its name */
	char *object; /* may be NULL; the caller frees it */
	int fd; /* -1 if there is none, or several */
	const char *file_lock; /* the kind of lock on that file that it waits for, or NULL */
	pid_t holder; /* the process that has that lock; 0 if it is not known */
};

/* What is read from /proc once for all threads. Zeroed, it is empty. */
struct surroundings {
	struct sockets sockets;
	struct file_locks file_locks;
	VEC(struct process_status) processes;
};

void surroundings_free(struct surroundings *surroundings);

struct call_wait call_wait_read(struct surroundings *surroundings, const struct event *event,
				const struct stack_record *stack);
