/* Who holds the lock that a thread waits for in flock() or fcntl(). */
#pragma once

#include <sys/types.h>

#include "base/vec.h"

enum file_lock_kind {
	FILE_LOCK_FLOCK,
	FILE_LOCK_POSIX,
	FILE_LOCK_OFD, /* of an open file description */
	FILE_LOCK_KIND_COUNT,
};

extern const char *const file_lock_kind_names[FILE_LOCK_KIND_COUNT];

/* A line of /proc/locks, or of a descriptor's fdinfo. */
struct file_lock {
	uint64_t number; /* a lock and the requests that wait for it have the same */
	dev_t device; /* 0 if that is not known */
	uint64_t inode, first_byte;
	enum file_lock_kind kind;
	pid_t pid; /* of the process that asked for it; not positive if that is not known */
	bool is_waiting;
};

typedef VEC(struct file_lock) file_lock_vec;

/* False if the line is of something else, such as a lease. */
bool file_lock_parse(const char *line, struct file_lock *lock);

/* What is read from /proc once for all threads. Zeroed, it is empty. */
struct file_locks {
	file_lock_vec listed;
	file_lock_vec open; /* each with the pid of a process that has its descriptor */
	bool has_listed, has_open;
};

void file_locks_free(struct file_locks *locks);

/* The process that holds what a thread of pid waits for on that descriptor, or 0 if unknown. */
pid_t file_lock_holder(struct file_locks *locks, enum file_lock_kind kind, pid_t pid, pid_t tid,
		       int fd);
