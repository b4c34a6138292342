#include "format/file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/sudo.h"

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

int output_file_open(const char *path, struct output_file *file)
{
	*file = (struct output_file){ .path = path };
	if (is_written_through(path)) {
		file->stream = fopen(path, "we");
		return file->stream ? 0 : last_error();
	}
	if (access(path, W_OK) && errno != ENOENT)
		return last_error();
	AUTO_CLOSE int fd = open_temporary(file);

	if (fd < 0)
		return fd;
	file->stream = fdopen(fd, "w");
	if (!file->stream)
		return last_error();
	take_fd(&fd);
	return 0;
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
}
