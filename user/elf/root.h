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

/* The root of a live thread. That is likely, if the two are the same or the thread is gone. */
struct root *root_open(pid_t tid, struct root *likely);
struct root *root_ref(struct root *root);
void root_unref(struct root *root);
