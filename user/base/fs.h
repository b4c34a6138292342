/* Reading files, those that a target controls among them. */
#pragma once

#include <sys/stat.h>

#include "base/base.h"

/* Opens a path with O_CLOEXEC added. Returns the descriptor or a negative errno. */
int fs_open(int flags, const char *format, ...) PRINTF(2);

/* An O_PATH descriptor for path as seen from root_fd, which no link and no ".." can leave. */
int fs_locate_beneath(int root_fd, const char *path, int flags);

/* Opens what an O_PATH descriptor names, if it is a regular file. Never blocks. A target can map
 * any number of files, so these leave a quarter of our descriptors to probes and reports. */
int fs_reopen_regular(int path_fd);
/* Whether the limit on open files has kept any of these calls from a file. */
bool fs_lacked_descriptors(void);

/* Reads exactly size bytes; -ENODATA if the file is shorter. */
int fs_read_at(int fd, uint64_t offset, void *out, size_t size);

/* Reads to the end and appends a zero byte; -EFBIG beyond max_size. size may be NULL. */
int fs_read_all(int fd, size_t max_size, char **bytes, size_t *size);

/* The text of a file under /proc or /sys, or NULL with errno set. */
char *fs_read_text(const char *format, ...) PRINTF(1);

/* Cuts the next line off *text, in place. NULL at the end. */
char *text_next_line(char **text);
