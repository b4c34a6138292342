/* A process's root folder, held so that its files can be found after it is gone. */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "base/base.h"

struct root {
	int fd;
	atomic_int references;
	uint64_t mount_id, inode;
};

/* A new reference to a thread's root. It shares likely, which may be NULL, if that is the same
 * folder or if the thread has gone. */
struct root *root_open(pid_t tid, struct root *likely);
struct root *root_ref(struct root *root);
void root_unref(struct root *root);
