#include "jit/space.h"

#include <fcntl.h>

#include "base/fs.h"
#include "base/log.h"
#include "jit/perf_map.h"
#include "jit/runtimes.h"

#define CHUNK_BYTES MIB
#define FILE_MAX_BYTES (2048 * MIB)
#define LOOK_EVERY_NS (100 * NS_PER_MS)
#define LIVELY_NS (2 * NS_PER_S)
/* File times and start times are both coarse. */
#define CLOCK_SLACK_NS (20 * NS_PER_MS)
#define WITNESS_BYTES 128

/* Bytes that we have read. If they change, the file was rewritten and not appended to. */
struct witness {
	uint64_t offset;
	size_t size;
	char bytes[WITNESS_BYTES];
};

struct jit_space {
	atomic_int references;
	pid_t pid;
	pthread_mutex_t lock; /* for the next four */
	struct perf_map *map;
	const struct jit_runtime *runtime;
	const char *refusal; /* why the file is not trusted */
	char path[32];

	int fd;
	struct stat seen;
	uint64_t offset;
	struct witness first, last;
	atomic_bool is_behind;
	uint64_t looked_ns, current_ns, changed_ns;
};

struct jit_space *jit_space_new(const struct process *process)
{
	struct jit_space *space = xcalloc(1, sizeof(*space));

	space->references = 1;
	space->pid = process->pid;
	space->fd = -1;
	pthread_mutex_init(&space->lock, NULL);
	return space;
}

struct jit_space *jit_space_ref(struct jit_space *space)
{
	space->references++;
	return space;
}

void jit_space_unref(struct jit_space *space)
{
	if (!space || --space->references)
		return;
	perf_map_free(space->map);
	close_at(&space->fd);
	free(space);
}

pid_t jit_space_pid(const struct jit_space *space)
{
	return space->pid;
}

static const char *reason_to_refuse(const struct stat *file, const struct process *process)
{
	/* Through a link, a target could have us read a file that it cannot. */
	if (!S_ISREG(file->st_mode) || file->st_nlink > 1)
		return "it is not a plain file";
	if (file->st_uid && file->st_uid != process->status.real_uid &&
	    file->st_uid != process->status.fs_uid)
		return "it belongs to another user";
	if (timespec_ns(file->st_mtim) + CLOCK_SLACK_NS < process->start_unix_ns)
		return "it is older than the process";
	if ((uint64_t)file->st_size > FILE_MAX_BYTES)
		return "it is larger than 2 GiB";
	return NULL;
}

/* Also notices a new file under the same name. */
static void look_for_file(struct jit_space *space, struct process *process)
{
	struct stat file;

	if (!process->has_status)
		process_read_status(process);
	space->runtime = space->runtime ?: jit_runtime_of(process);
	snprintf(space->path, sizeof(space->path), "/tmp/perf-%d.map",
		 process->status.innermost_pid);
	AUTO_CLOSE int path_fd =
		process->root ? fs_locate_beneath(process->root->fd, space->path, O_NOFOLLOW) : -1;

	if (path_fd < 0 || fstat(path_fd, &file) ||
	    (space->fd >= 0 && file.st_ino == space->seen.st_ino &&
	     file.st_dev == space->seen.st_dev))
		return;
	process_read_status(process); /* it may have changed its user */
	space->refusal = reason_to_refuse(&file, process);
	int fd = space->refusal ? -EPERM : fs_reopen_regular(path_fd);

	if (fd < 0)
		return;
	log_debug("reading %s of pid %d", space->path, space->pid);
	close_at(&space->fd);
	space->fd = fd;
	space->offset = 0;
	space->seen = file;
	space->is_behind = true;
	space->map = space->map ?: perf_map_new();
}

static bool still_holds(int fd, const struct witness *witness)
{
	char bytes[WITNESS_BYTES];

	return fs_read_at(fd, witness->offset, bytes, witness->size) == 0 &&
	       !memcmp(bytes, witness->bytes, witness->size);
}

static void remember(struct witness *witness, uint64_t offset, const char *bytes, size_t size)
{
	*witness = (struct witness){ .offset = offset, .size = size };
	memcpy(witness->bytes, bytes, size);
}

/* We know that new lines came after our last look. For a single line, the file's time says more. */
static uint64_t written_since_ns(const struct jit_space *space, const char *text, size_t size)
{
	uint64_t age_ns = clock_ns(CLOCK_REALTIME) - timespec_ns(space->seen.st_mtim),
		 now = now_ns();

	if (memchr(text, '\n', size) != text + size - 1 || age_ns > now - space->current_ns)
		return space->current_ns;
	return now - age_ns;
}

static void read_chunk(struct jit_space *space)
{
	if (space->offset &&
	    !(still_holds(space->fd, &space->first) && still_holds(space->fd, &space->last))) {
		log_debug("%s of pid %d was rewritten", space->path, space->pid);
		space->offset = 0;
	}
	uint64_t end = MIN((uint64_t)space->seen.st_size, FILE_MAX_BYTES);
	size_t size = MIN(end - MIN(end, space->offset), CHUNK_BYTES);
	AUTO_FREE char *text = xrealloc(NULL, size);

	space->is_behind = false;
	if (!size || fs_read_at(space->fd, space->offset, text, size))
		return;
	size_t used = perf_map_feed(space->map, text, size, written_since_ns(space, text, size));

	space->is_behind = size == CHUNK_BYTES;
	if (!used && space->is_behind)
		used = size; /* no line is that long */
	size_t kept = MIN(used, WITNESS_BYTES);

	if (!space->offset)
		remember(&space->first, 0, text, kept);
	if (used)
		remember(&space->last, space->offset + used - kept, text + used - kept, kept);
	space->offset += used;
}

bool jit_space_refresh(struct jit_space *space, struct process *process)
{
	uint64_t now = now_ns();
	struct stat file;

	pthread_mutex_lock(&space->lock);
	bool is_unlinked = space->fd >= 0 && fstat(space->fd, &file) == 0 && !file.st_nlink;

	if (now >= space->looked_ns + LOOK_EVERY_NS || is_unlinked || process->main_thread_exited) {
		space->looked_ns = now;
		look_for_file(space, process);
	}
	if (space->fd >= 0 && fstat(space->fd, &file) == 0 &&
	    (space->is_behind || file.st_size != space->seen.st_size ||
	     timespec_ns(file.st_mtim) != timespec_ns(space->seen.st_mtim))) {
		space->seen = file;
		space->changed_ns = now;
		read_chunk(space);
	}
	if (!space->is_behind && space->fd >= 0)
		space->current_ns = now;
	pthread_mutex_unlock(&space->lock);
	return space->is_behind;
}

bool jit_space_is_lively(const struct jit_space *space)
{
	return space->changed_ns && now_ns() < space->changed_ns + LIVELY_NS;
}

const char *jit_space_find(struct jit_space *space, uint64_t address, uint64_t time_ns)
{
	const char *name = NULL;

	pthread_mutex_lock(&space->lock);
	/* In a file that is only half read, a later line may yet replace the one we would find. */
	if (space->map && !space->is_behind)
		name = perf_map_find(space->map, address, time_ns);
	pthread_mutex_unlock(&space->lock);
	return name;
}

bool jit_space_has_map(const struct jit_space *space)
{
	return space->fd >= 0;
}

char *jit_space_advice(struct jit_space *space)
{
	char *advice;

	pthread_mutex_lock(&space->lock);
	if (space->refusal)
		advice = xasprintf(
			"%s was not used, because %s; remove it and let the runtime write its own",
			space->path, space->refusal);
	else if (space->map)
		advice = xasprintf("%s does not list that code", space->path);
	else if (space->runtime)
		advice = xasprintf("it has no perf map; %s", space->runtime->remedy);
	else
		advice = xasprintf("it has no perf map; have its runtime write %s", space->path);
	pthread_mutex_unlock(&space->lock);
	return advice;
}

uint64_t jit_space_bad_lines(struct jit_space *space)
{
	pthread_mutex_lock(&space->lock);
	uint64_t count = space->map ? perf_map_bad_lines(space->map) : 0;

	pthread_mutex_unlock(&space->lock);
	return count;
}
