#include "proc/sideband.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/cursor.h"
#include "base/log.h"
#include "proc/limits.h"

/* The size of each CPU's buffer. Even the smallest holds a few records with the longest path. */
#define DATA_MAX_BYTES (256 * KIB)
#define DATA_MIN_BYTES (16 * KIB)
/* Records are counted in windows of this length. This many of one kind in a window are a storm. */
#define WINDOW_NS (100 * NS_PER_MS)
#define STORM_RECORDS 32
#define GENERATED_POLL_NS (2 * NS_PER_MS)
#define FOREIGN_POLL_NS (100 * NS_PER_MS)
/* Switching the wakers interrupts every CPU, so after a foreign record they stay off this long. */
#define FOREIGN_LINGER_NS (10 * NS_PER_S)

typedef VEC(struct perf_event_mmap_page *) buffer_vec;

/* One perf event on each CPU, with its buffer. */
struct event_set {
	fd_vec fds;
	buffer_vec buffers;
	size_t mapped_bytes; /* of each buffer */
};

struct storm {
	unsigned int count; /* in this window */
	bool filled_last_window;
};

/*
 * Waking us costs the process that caused a record an interrupt. So there are two sets of events
 * that receive the same records. We read those of `records`, which wakes us only when it is half
 * full. `wakers` wakes us for each record. During a storm it is disabled, and we poll instead.
 *
 * There are two kinds of storm. A JIT that flips page permissions maps generated code thousands of
 * times a second. And perf cannot filter by PID namespace, so an agent in a container gets foreign
 * records for every process that starts on the machine. Unless probes wait for new mappings, even
 * one of those counts as a storm, and the caller's own tick is polling enough.
 */
struct sideband {
	struct event_set records, wakers;
	fd_vec all_fds; /* of both sets, which own them */
	bool ignores_foreign, is_polling;
	uint64_t window_ns; /* when it began */
	struct storm generated, foreign;
	uint64_t foreign_ns; /* the time of the latest foreign record */
	/* When a process in our PID namespace last exec'd or mapped code. */
	uint64_t own_mapping_ns;
	uint8_t record[UINT16_MAX];
};

DEFINE_CLEANUP(struct sideband *, sideband_free)

/* A perf buffer is one page of header, and then its data. */
static size_t mapped_bytes_for(size_t data_bytes)
{
	return getpagesize() + MAX(data_bytes, (size_t)getpagesize());
}

size_t sideband_locked_bytes(void)
{
	return (mapped_bytes_for(DATA_MAX_BYTES) + mapped_bytes_for(0)) *
	       sysconf(_SC_NPROCESSORS_ONLN);
}

/* With no data_bytes it opens wakers. Their buffers are read-only, so they never fill but wrap. */
static int open_set(struct event_set *set, size_t data_bytes)
{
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
		.wakeup_watermark = data_bytes / 2 ?: 1,
	};
	int error = perf_event_open_all(&attr, &set->fds);

	if (error)
		return error;
	set->mapped_bytes = mapped_bytes_for(data_bytes);
	vec_each(&set->fds, fd) {
		void *buffer =
			mmap(NULL, set->mapped_bytes,
			     data_bytes ? PROT_READ | PROT_WRITE : PROT_READ, MAP_SHARED, *fd, 0);

		/* The event is open, so this is not about privilege: perf_mmap() hit the limit. */
		if (buffer == MAP_FAILED)
			return errno == EPERM ? -ELOCKED_MEMORY : last_error();
		vec_push(&set->buffers, buffer);
	}
	return 0;
}

static void close_set(struct event_set *set)
{
	vec_each(&set->buffers, buffer)
		munmap(*buffer, set->mapped_bytes);
	vec_free(&set->buffers);
	fd_vec_close(&set->fds);
}

/* Halves the buffers until they fit under the limit on locked memory. */
static int open_records(struct event_set *set)
{
	size_t data_bytes = DATA_MAX_BYTES;
	int error;

	while ((error = open_set(set, data_bytes)) == -ELOCKED_MEMORY &&
	       data_bytes > DATA_MIN_BYTES) {
		close_set(set);
		data_bytes /= 2;
	}
	if (!error && data_bytes < DATA_MAX_BYTES)
		log_info("locked memory is short, so the perf buffers have %llu KiB and not %llu, "
			 "and a burst of new processes overflows them sooner; %s",
			 data_bytes / KIB, DATA_MAX_BYTES / KIB, REMEDY_FOR_LOCKED_MEMORY);
	return error;
}

int sideband_open(bool ignores_foreign, struct sideband **result)
{
	CLEANUP(sideband_free_at) struct sideband *sideband = xcalloc(1, sizeof(*sideband));
	/* The kernel writes to the newest event first. In this order, a record can be read by the
	 * time that a waker's descriptor becomes readable. */
	int error = open_set(&sideband->wakers, 0) ?: open_records(&sideband->records);

	if (error)
		return error;
	vec_each(&sideband->wakers.fds, fd)
		vec_push(&sideband->all_fds, *fd);
	vec_each(&sideband->records.fds, fd)
		vec_push(&sideband->all_fds, *fd);
	sideband->ignores_foreign = ignores_foreign;
	*result = take(sideband);
	return 0;
}

void sideband_free(struct sideband *sideband)
{
	if (!sideband)
		return;
	close_set(&sideband->records);
	close_set(&sideband->wakers);
	vec_free(&sideband->all_fds);
	free(sideband);
}

const fd_vec *sideband_fds(const struct sideband *sideband)
{
	return &sideband->all_fds;
}

static bool storm_update(struct storm *storm, bool ends_window)
{
	if (ends_window)
		*storm = (struct storm){ .filled_last_window = storm->count >= STORM_RECORDS };
	return storm->filled_last_window || storm->count >= STORM_RECORDS;
}

uint64_t sideband_sleep_limit_ns(struct sideband *sideband, uint64_t now, bool is_urgent)
{
	bool ends_window = now - sideband->window_ns >= WINDOW_NS;
	bool has_generated = storm_update(&sideband->generated, ends_window);
	bool has_foreign = storm_update(&sideband->foreign, ends_window);

	if (!is_urgent)
		has_foreign =
			sideband->foreign_ns && now < sideband->foreign_ns + FOREIGN_LINGER_NS;
	/* A process that has just exec'd or mapped a file is likely to map more. */
	has_foreign &= now > sideband->own_mapping_ns + WINDOW_NS;
	if (ends_window)
		sideband->window_ns = now;
	if (sideband->is_polling != (has_generated || has_foreign)) {
		sideband->is_polling = !sideband->is_polling;
		vec_each(&sideband->wakers.fds, fd)
			ioctl(*fd,
			      sideband->is_polling ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE,
			      0);
		/* A record that came just before this woke nobody. */
		return 0;
	}
	if (has_generated)
		return GENERATED_POLL_NS;
	return has_foreign && is_urgent ? FOREIGN_POLL_NS : UINT64_MAX;
}

static void copy_out(const struct perf_event_mmap_page *buffer, size_t skip, void *out, size_t size)
{
	const uint8_t *data = (const uint8_t *)buffer + buffer->data_offset;
	size_t start = (buffer->data_tail + skip) & (buffer->data_size - 1),
	       first = MIN(size, buffer->data_size - start);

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

/* Returns false for a record that changes nothing for us. */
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
	if (change->pid <= 0 && header.type != PERF_RECORD_MMAP2)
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
		return change->pid > 0 && !cursor.failed;
	default:
		return false;
	}
}

static void count_record(struct sideband *sideband, const struct change *change, bool is_change)
{
	if (sideband->ignores_foreign && !is_change && !change->pid) {
		sideband->foreign.count++;
		sideband->foreign_ns = change->time_ns;
		return;
	}
	if (is_change && (change->kind == CHANGE_EXEC || change->kind == CHANGE_MAPPING))
		sideband->own_mapping_ns = change->time_ns;
	sideband->generated.count += change->kind == CHANGE_MAPPING && change->mapping.path &&
				     streq(change->mapping.path, "//anon");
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
		vec_each(&sideband->records.buffers, buffer) {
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
		bool is_change = parse(cursor_over(sideband->record, size), change);

		count_record(sideband, change, is_change);
		if (is_change)
			return true;
	}
}
