/* What a process's descriptors stand for, from /proc. */
#pragma once

#include <sys/types.h>

#include "base/intern.h"

/* The sockets of the network namespaces that were asked about. Zeroed, it is empty. */
struct sockets {
	struct interner namespaces, inodes;
	string_vec texts; /* by inode */
};

void sockets_free(struct sockets *sockets);

/*
 * A path, "pipe:[N]", or a socket's protocol and ends; NULL if it is closed. The caller frees it.
 * *kind gets "file", "pipe" or "socket".
 */
char *descriptor_describe(struct sockets *sockets, pid_t tid, int fd, const char **kind);
