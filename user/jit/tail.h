/* Follows a file that a runtime appends to, as tail -f does, and notices when it is rewritten. */
#pragma once

#include <sys/stat.h>

#include "base/base.h"

#define TAIL_CHUNK_BYTES MIB
#define TAIL_WITNESS_BYTES 128

/* Bytes that we have read. If they change, the file was rewritten and not appended to. */
struct witness {
	uint64_t offset;
	size_t size;
	char bytes[TAIL_WITNESS_BYTES];
};

struct tail {
	int fd; /* -1 while there is no file */
	struct stat seen;
	uint64_t offset;
	struct witness first, last;
	bool is_behind;
	uint64_t current_ns; /* when we had last read it all; 0 if never */
	uint64_t changed_ns;
};

/* Bytes that were written after the tail's current_ns. */
struct tail_chunk {
	const char *bytes;
	size_t size;
	bool starts_file;
};

/* Takes over fd, and closes the file that it followed before. */
void tail_follow(struct tail *tail, int fd);
void tail_stop(struct tail *tail);

/*
 * Passes at most one chunk to use(), which returns how many bytes to skip. That may be more than
 * the chunk has.
 */
void tail_read(struct tail *tail, size_t (*use)(void *context, const struct tail_chunk *chunk),
	       void *context);

/* Whether the file ends in bytes that use() has not consumed, such as half a line. */
bool tail_has_rest(const struct tail *tail);
