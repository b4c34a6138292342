#include "base/fs.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define TEXT_MAX_BYTES (256 * MIB)

static atomic_bool lacked_descriptors;

bool fs_lacked_descriptors(void)
{
	return lacked_descriptors;
}

static int result_of_open(int fd)
{
	if (fd < 0 && errno == EMFILE)
		lacked_descriptors = true;
	return fd < 0 ? last_error() : fd;
}

/* The kernel hands out the lowest free number, so a high one means that all below it are taken. */
static bool is_in_reserve(int fd)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd >= limit.rlim_cur / 4 * 3;
}

static int open_formatted(int flags, const char *format, va_list args)
{
	char path[PATH_MAX];

	if (vsnprintf(path, sizeof(path), format, args) >= (int)sizeof(path))
		return -ENAMETOOLONG;
	return result_of_open(open(path, flags | O_CLOEXEC));
}

int fs_open(int flags, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	int fd = open_formatted(flags, format, args);
	va_end(args);
	return fd;
}

int fs_locate_beneath(int root_fd, const char *path, int flags)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC | flags,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};

	return result_of_open((int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how)));
}

int fs_reopen_regular(int path_fd)
{
	struct stat status;

	if (fstat(path_fd, &status))
		return last_error();
	if (!S_ISREG(status.st_mode))
		return S_ISDIR(status.st_mode) ? -EISDIR : -EINVAL;
	/* Without O_NONBLOCK, open() would wait if the target holds a lease on the file. */
	int fd = fs_open(O_RDONLY | O_NONBLOCK, "/proc/self/fd/%d", path_fd);

	if (fd < 0 || !is_in_reserve(fd))
		return fd;
	close(fd);
	lacked_descriptors = true;
	return -EMFILE;
}

int fs_read_at(int fd, uint64_t offset, void *out, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = pread(fd, (char *)out + done, size - done, (off_t)(offset + done));

		if (got <= 0)
			return got ? last_error() : -ENODATA;
		done += got;
	}
	return 0;
}

int fs_read_all(int fd, size_t max_size, char **bytes, size_t *size)
{
	AUTO_FREE char *buffer = NULL;
	size_t used = 0, capacity = 0;

	for (;;) {
		if (used == capacity) {
			capacity = MAX(capacity * 2, 8 * KIB);
			char *grown = realloc(buffer, capacity + 1);

			if (!grown)
				return -ENOMEM;
			buffer = grown;
		}
		ssize_t got = read(fd, buffer + used, capacity - used);

		if (got < 0)
			return last_error();
		if (!got)
			break;
		used += got;
		if (used > max_size)
			return -EFBIG;
	}
	buffer[used] = '\0';
	*bytes = take(buffer);
	if (size)
		*size = used;
	return 0;
}

char *fs_read_text(const char *format, ...)
{
	char *text = NULL;
	va_list args;

	va_start(args, format);
	int fd = open_formatted(O_RDONLY, format, args);
	va_end(args);
	int error = fd < 0 ? fd : fs_read_all(fd, TEXT_MAX_BYTES, &text, NULL);

	close_at(&fd);
	errno = -error;
	return text;
}

char *text_next_line(char **text)
{
	return *text && **text ? strsep(text, "\n") : NULL;
}
