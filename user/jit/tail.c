#include "jit/tail.h"

#include "base/fs.h"

void tail_follow(struct tail *tail, int fd)
{
	close_at(&tail->fd);
	tail->fd = fd;
	tail->offset = 0;
	tail->is_behind = true;
	fstat(fd, &tail->seen);
}

void tail_stop(struct tail *tail)
{
	close_at(&tail->fd);
	tail->is_behind = false;
}

static bool still_holds(int fd, const struct witness *witness)
{
	char bytes[TAIL_WITNESS_BYTES];

	return fs_read_at(fd, witness->offset, bytes, witness->size) == 0 &&
	       !memcmp(bytes, witness->bytes, witness->size);
}

static void remember(struct witness *witness, uint64_t offset, const char *bytes, size_t size)
{
	*witness = (struct witness){ .offset = offset, .size = size };
	memcpy(witness->bytes, bytes, size);
}

static void read_chunk(struct tail *tail,
		       size_t (*use)(void *context, const struct tail_chunk *chunk), void *context)
{
	if (tail->offset &&
	    !(still_holds(tail->fd, &tail->first) && still_holds(tail->fd, &tail->last)))
		tail->offset = 0;
	uint64_t end = tail->seen.st_size;
	size_t size = MIN(end - MIN(end, tail->offset), TAIL_CHUNK_BYTES);
	AUTO_FREE char *bytes = xrealloc(NULL, size);

	tail->is_behind = false;
	if (!size || fs_read_at(tail->fd, tail->offset, bytes, size))
		return;
	size_t used = use(context, &(struct tail_chunk){ bytes, size, !tail->offset });

	tail->is_behind = size == TAIL_CHUNK_BYTES;
	if (!used && tail->is_behind)
		used = size; /* no valid line or record is that long */
	size_t read = MIN(used, size), kept = MIN(read, TAIL_WITNESS_BYTES);

	if (!tail->offset)
		remember(&tail->first, 0, bytes, kept);
	if (used)
		remember(&tail->last, tail->offset + read - kept, bytes + read - kept, kept);
	tail->offset += used;
}

void tail_read(struct tail *tail, size_t (*use)(void *context, const struct tail_chunk *chunk),
	       void *context)
{
	uint64_t now = now_ns();
	struct stat file;

	if (tail->fd < 0 || fstat(tail->fd, &file))
		return;
	if (tail->is_behind || file.st_size != tail->seen.st_size ||
	    timespec_ns(file.st_mtim) != timespec_ns(tail->seen.st_mtim)) {
		tail->seen = file;
		tail->changed_ns = now;
		read_chunk(tail, use, context);
	}
	if (!tail->is_behind)
		tail->current_ns = now;
}

bool tail_has_rest(const struct tail *tail)
{
	return tail->fd >= 0 && !tail->is_behind && tail->offset < (uint64_t)tail->seen.st_size;
}
