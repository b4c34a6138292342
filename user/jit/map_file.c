#include "jit/map_file.h"

#include <fcntl.h>

#include "base/fs.h"
#include "base/log.h"

#define FILE_MAX_BYTES (2048 * MIB)
#define TOO_LARGE "it is larger than 2 GiB"
#define LOOK_EVERY_NS (100 * NS_PER_MS)
#define PATIENT_LOOK_EVERY_NS NS_PER_S
/* File times and start times are both coarse. */
#define CLOCK_SLACK_NS (20 * NS_PER_MS)

static const char *reason_to_refuse(const struct stat *file, const struct process *process)
{
	/*
	 * With a symbolic or a hard link, a target could make us, as root, read a file that it may
	 * not.
	 */
	if (!S_ISREG(file->st_mode) || file->st_nlink > 1)
		return "it is not a plain file";
	if (file->st_uid && file->st_uid != process->status.real_uid &&
	    file->st_uid != process->status.fs_uid)
		return "it belongs to another user";
	if (timespec_ns(file->st_mtim) + CLOCK_SLACK_NS < process->start_unix_ns)
		return "it is older than the process";
	if ((uint64_t)file->st_size > FILE_MAX_BYTES)
		return TOO_LARGE;
	return NULL;
}

/* Opens the map if it exists now, or if a new file has replaced it. */
static void look_for_file(struct map_file *file, struct process *process)
{
	const struct stat *seen = &file->tail.seen;
	struct stat found;

	if (!process->has_status)
		process_read_status(process);
	snprintf(file->path, sizeof(file->path), "/tmp/perf-%d.map", process->status.innermost_pid);
	AUTO_CLOSE int path_fd =
		process->root ? fs_locate_beneath(process->root->fd, file->path, O_NOFOLLOW) : -1;

	if (path_fd < 0 || fstat(path_fd, &found) ||
	    (file->tail.fd >= 0 && found.st_ino == seen->st_ino && found.st_dev == seen->st_dev))
		return;
	process_read_status(process); /* it may have changed its user */
	file->refusal = reason_to_refuse(&found, process);
	int fd = file->refusal ? -EPERM : fs_reopen_regular(path_fd);

	if (fd < 0)
		return;
	log_debug("reading %s of pid %d", file->path, process->pid);
	tail_follow(&file->tail, fd);
}

/*
 * The earliest time at which the new lines can have been written. That is our last read; but if
 * only one line is new, it is the file's modification time.
 */
static uint64_t written_since_ns(const struct tail *tail, const struct tail_chunk *chunk)
{
	uint64_t age_ns = clock_ns(CLOCK_REALTIME) - timespec_ns(tail->seen.st_mtim),
		 now = now_ns();

	if (memchr(chunk->bytes, '\n', chunk->size) != chunk->bytes + chunk->size - 1 ||
	    age_ns > now - tail->current_ns)
		return tail->current_ns;
	return now - age_ns;
}

static size_t use_chunk(void *context, const struct tail_chunk *chunk)
{
	struct map_file *file = context;

	return perf_map_feed(&file->map, chunk->bytes, chunk->size,
			     written_since_ns(&file->tail, chunk),
			     file->is_final && chunk->size < TAIL_CHUNK_BYTES);
}

static bool has_ended(const struct process *process)
{
	return process->died_ns ||
	       (process->main_thread_exited && !procfs_live_thread(process->pid));
}

bool map_file_refresh(struct map_file *file, struct process *process)
{
	struct tail *tail = &file->tail;
	uint64_t now = now_ns();
	struct stat status;
	bool is_open = tail->fd >= 0 && fstat(tail->fd, &status) == 0;
	bool is_unlinked = is_open && !status.st_nlink;

	/* We stop reading a map that grows past the limit, and keep the names that we have. */
	if (is_open && (uint64_t)status.st_size > FILE_MAX_BYTES) {
		file->refusal = TOO_LARGE;
		tail_stop(tail);
	}
	if (now >= file->looked_ns + (file->is_patient ? PATIENT_LOOK_EVERY_NS : LOOK_EVERY_NS) ||
	    is_unlinked || process->main_thread_exited) {
		file->looked_ns = now;
		look_for_file(file, process);
	}
	tail_read(tail, use_chunk, file);
	if (!file->is_final && tail_has_rest(tail) && has_ended(process))
		file->is_final = tail->is_behind = true;
	return tail->is_behind;
}
