#include "proc/sideband.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "arch.h"
#include "base/cursor.h"

#define DATA_BYTES (256 * KIB)
#define MAPPED_BYTES (ARCH_PAGE_BYTES + DATA_BYTES)

struct sideband {
	fd_vec fds;
	VEC(struct perf_event_mmap_page *) buffers;
	uint8_t record[UINT16_MAX];
};

DEFINE_CLEANUP(struct sideband *, sideband_free)

int sideband_open(struct sideband **result)
{
	CLEANUP(sideband_free_at) struct sideband *sideband = xcalloc(1, sizeof(*sideband));
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.watermark = 1,
		.wakeup_watermark = 1,
	};
	int error = perf_event_open_all(&attr, &sideband->fds);

	if (error)
		return error;
	vec_each(&sideband->fds, fd) {
		void *buffer = mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);

		if (buffer == MAP_FAILED)
			return last_error();
		vec_push(&sideband->buffers, buffer);
	}
	*result = take(sideband);
	return 0;
}

void sideband_free(struct sideband *sideband)
{
	if (!sideband)
		return;
	vec_each(&sideband->buffers, buffer)
		munmap(*buffer, MAPPED_BYTES);
	vec_free(&sideband->buffers);
	fd_vec_close(&sideband->fds);
	free(sideband);
}

const fd_vec *sideband_fds(const struct sideband *sideband)
{
	return &sideband->fds;
}

static void copy_out(const struct perf_event_mmap_page *buffer, size_t skip, void *out, size_t size)
{
	const uint8_t *data = (const uint8_t *)buffer + ARCH_PAGE_BYTES;
	size_t start = (buffer->data_tail + skip) % DATA_BYTES,
	       first = MIN(size, DATA_BYTES - start);

	memcpy(out, data + start, first);
	memcpy((uint8_t *)out + first, data, size - first);
}

/* Every record ends with its time. */
static bool peek(const struct perf_event_mmap_page *buffer, struct perf_event_header *header,
		 uint64_t *time_ns)
{
	if (__atomic_load_n(&buffer->data_head, __ATOMIC_ACQUIRE) == buffer->data_tail)
		return false;
	copy_out(buffer, 0, header, sizeof(*header));
	copy_out(buffer, header->size - sizeof(*time_ns), time_ns, sizeof(*time_ns));
	return true;
}

static void parse_mapping(struct cursor *cursor, struct mapping_record *mapping)
{
	mapping->start = cursor_u64(cursor);
	mapping->end = mapping->start + cursor_u64(cursor);
	mapping->file_offset = cursor_u64(cursor);
	uint32_t major = cursor_u32(cursor);

	mapping->device = makedev(major, cursor_u32(cursor));
	mapping->inode = cursor_u64(cursor);
	cursor_skip(cursor, 16); /* the inode's generation, the protection and the flags */
	mapping->path = cursor_string(cursor);
}

/* False for news that changes nothing for us. */
static bool parse(struct cursor cursor, struct change *change)
{
	struct perf_event_header header;

	cursor_copy(&cursor, &header, sizeof(header));
	change->pid = (pid_t)cursor_u32(&cursor);
	if (header.type == PERF_RECORD_FORK || header.type == PERF_RECORD_EXIT)
		change->parent = (pid_t)cursor_u32(&cursor);
	change->tid = (pid_t)cursor_u32(&cursor);
	if (header.type == PERF_RECORD_LOST) {
		change->kind = CHANGE_LOSS;
		return true;
	}
	/* Processes outside our PID namespace have no pid here. */
	if (change->pid <= 0)
		return false;
	switch (header.type) {
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		change->kind =
			header.type == PERF_RECORD_FORK ? CHANGE_FORK : CHANGE_MAIN_THREAD_EXIT;
		return change->pid == change->tid;
	case PERF_RECORD_COMM:
		change->kind = CHANGE_EXEC;
		return header.misc & PERF_RECORD_MISC_COMM_EXEC;
	case PERF_RECORD_MMAP2:
		change->kind = CHANGE_MAPPING;
		parse_mapping(&cursor, &change->mapping);
		return !cursor.failed;
	default:
		return false;
	}
}

/*
 * Each CPU has its own buffer. Stopping at a time that has passed keeps the merge causal: whatever
 * led to a record before until_ns was in its buffer by then.
 */
bool sideband_next(struct sideband *sideband, uint64_t until_ns, struct change *change)
{
	for (;;) {
		struct perf_event_mmap_page *oldest = NULL;
		size_t size = 0;

		*change = (struct change){ .time_ns = until_ns };
		vec_each(&sideband->buffers, buffer) {
			struct perf_event_header header;
			uint64_t time_ns;

			if (peek(*buffer, &header, &time_ns) && time_ns <= change->time_ns) {
				oldest = *buffer;
				size = header.size;
				change->time_ns = time_ns;
			}
		}
		if (!oldest)
			return false;
		copy_out(oldest, 0, sideband->record, size);
		__atomic_store_n(&oldest->data_tail, oldest->data_tail + size, __ATOMIC_RELEASE);
		if (parse(cursor_over(sideband->record, size), change))
			return true;
	}
}
