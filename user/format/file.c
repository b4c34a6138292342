#include "format/file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/spool.h"
#include "base/sudo.h"

#define READER_POLL_US 20000
#define BUFFER_BYTES (64 * KIB)

static bool is_written_through(const char *path)
{
	struct stat status;

	return lstat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

static int open_temporary(struct output_file *file)
{
	AUTO_FREE char *name = xasprintf("%.*s.tracer-XXXXXX",
					 (int)(path_base(file->path) - file->path), file->path);
	int fd = mkostemp(name, O_CLOEXEC);
	struct stat existing;
	uid_t uid;
	gid_t gid;

	if (fd < 0)
		return last_error();
	file->temporary = take(name);
	mode_t mask = umask(0);

	umask(mask);
	/* Some file systems have neither modes nor owners, and the report is still worth having. */
	fchmod(fd, stat(file->path, &existing) == 0 ? existing.st_mode & 0666 : 0666 & ~mask);
	if (sudo_caller(&uid, &gid) && fchown(fd, uid, gid))
		errno = 0;
	return fd;
}

/* Opening a FIFO waits for a reader, and a blocked SIGTERM would not interrupt that. */
static int open_through(const char *path)
{
	uint64_t deadline_ns = now_ns() + SPOOL_STALL_MAX_NS;
	struct stat status;
	bool is_fifo = stat(path, &status) == 0 && S_ISFIFO(status.st_mode);
	int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | (is_fifo ? O_NONBLOCK : 0), fd;

	while ((fd = open(path, flags, 0666)) < 0 && is_fifo && errno == ENXIO) {
		if (now_ns() > deadline_ns && spool_has_exit_signal())
			return -ETIMEDOUT;
		usleep(READER_POLL_US);
	}
	return fd < 0 ? last_error() : fd;
}

int output_file_open(const char *path, struct output_file *file)
{
	*file = (struct output_file){ .path = path };
	bool is_through = is_written_through(path);

	if (!is_through && access(path, W_OK) && errno != ENOENT)
		return last_error();
	AUTO_CLOSE int fd = is_through ? open_through(path) : open_temporary(file);

	if (fd < 0)
		return fd;
	if (spool_is_needed(fd)) {
		file->stream = spool_open(fd, SPOOL_WAIT, NULL);
	} else if ((file->stream = fdopen(fd, "w"))) {
		take_fd(&fd);
		file->buffer = xrealloc(NULL, BUFFER_BYTES);
		setvbuf(file->stream, file->buffer, _IOFBF, BUFFER_BYTES);
	}
	return file->stream ? 0 : last_error();
}

int output_file_check(const char *path)
{
	CLEANUP(output_file_close) struct output_file file = { 0 };
	struct stat status;

	if (!is_written_through(path))
		return output_file_open(path, &file);
	if (stat(path, &status) || access(path, W_OK))
		return last_error();
	return S_ISDIR(status.st_mode) ? -EISDIR : 0;
}

int output_file_commit(struct output_file *file)
{
	if (fflush(file->stream) || ferror(file->stream) || fclose(take(file->stream)) ||
	    (file->temporary && rename(file->temporary, file->path)))
		return last_error();
	free(take(file->temporary));
	return 0;
}

void output_file_close(struct output_file *file)
{
	if (file->stream)
		fclose(take(file->stream));
	if (file->temporary)
		unlink(file->temporary);
	free(take(file->temporary));
	free(take(file->buffer));
}
