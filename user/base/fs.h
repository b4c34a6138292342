/* Helpers for reading files, including files that a target controls. */
#pragma once

#include <sys/stat.h>

#include "base/base.h"

/* Opens a path with O_CLOEXEC added. Returns the descriptor or a negative errno. */
int fs_open(int flags, const char *format, ...) PRINTF(2);

/*
 * Returns an O_PATH descriptor for path, with root_fd as the root folder. Neither a symbolic link
 * nor ".." can lead out of that root.
 */
int fs_locate_beneath(int root_fd, const char *path, int flags);

/*
 * Opens the file behind an O_PATH descriptor for reading, if it is a regular file. It never blocks.
 * A target can map any number of files, so this fails rather than use the last quarter of our
 * descriptors, which are kept for probes and reports.
 */
int fs_reopen_regular(int path_fd);
/* Whether any of these calls has failed because of the limit on open files. */
bool fs_lacked_descriptors(void);

/* Reads exactly size bytes; -ENODATA if the file is shorter. */
int fs_read_at(int fd, uint64_t offset, void *out, size_t size);

/*
 * Reads the whole file and appends a zero byte. Returns -EFBIG if it is larger than max_size. size
 * may be NULL.
 */
int fs_read_all(int fd, size_t max_size, char **bytes, size_t *size);

/* Returns the text of a file under /proc or /sys for the caller to free, or NULL with errno set. */
char *fs_read_text(const char *format, ...) PRINTF(1);

/* Returns the next line of *text, terminated in place, and advances *text. NULL at the end. */
char *text_next_line(char **text);
