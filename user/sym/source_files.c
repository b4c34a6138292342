#include "sym/source_files.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <pthread.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>

#include "base/fs.h"
#include "base/log.h"
#include "base/sudo.h"
#include "elf/root.h"
#include "proc/procfs.h"
#include "runtime/source_names.h"

#define NOBODY 65534
#define READING_CAPABILITIES (1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH)
/* A process's start time is rounded down to a clock tick. */
#define START_SLACK_NS (20 * NS_PER_MS)

/* Where a process looks for files, and with which rights. */
struct viewpoint {
	pid_t pid; /* 0 if it stands for every process */
	struct root *root; /* NULL if the process could not be read */
	char *folder; /* for relative paths; may be NULL */
	uid_t uid;
	gid_t gid;
	u32_vec groups;
	uint32_t capabilities; /* of READING_CAPABILITIES */
	uint64_t start_unix_ns; /* 0 for the report's start */
};

struct source_files {
	VEC(struct viewpoint) named;
};

static void viewpoint_free(struct viewpoint *viewpoint)
{
	root_unref(viewpoint->root);
	free(viewpoint->folder);
	vec_free(&viewpoint->groups);
}

static void assume_user(struct viewpoint *viewpoint, uid_t uid, gid_t gid)
{
	viewpoint->uid = uid;
	viewpoint->gid = gid;
	viewpoint->groups.count = viewpoint->capabilities = 0;
}

/* The numbers on one line of /proc/PID/status. */
static u32_vec numbers_after(const char *status, const char *label)
{
	const char *line = status ? strstr(status, label) : NULL;
	u32_vec numbers = { 0 };

	if (!line)
		return numbers;
	line += strlen(label);
	for (char *end; line += strspn(line, " \t"), *line >= '0' && *line <= '9'; line = end)
		vec_push(&numbers, strtoul(line, &end, 10));
	return numbers;
}

static char *read_link(const char *path)
{
	char text[PATH_MAX];
	ssize_t length = readlink(path, text, sizeof(text));

	return length > 0 && length < PATH_MAX ? xstrndup(text, length) : NULL;
}

static struct viewpoint viewpoint_of(pid_t pid, struct root *likely_root)
{
	struct viewpoint viewpoint = { .pid = pid };
	pid_t tid = procfs_live_thread(pid);
	AUTO_FREE char *text = fs_read_text("/proc/%d/status", tid);
	AUTO_FREE char *folder_link = xasprintf("/proc/%d/cwd", tid);
	CLEANUP(u32_vec_free) u32_vec gids = numbers_after(text, "\nGid:");
	struct process_status status;

	if (!gids.count || procfs_status(tid, &status) ||
	    procfs_start_time(pid, &viewpoint.start_unix_ns))
		return viewpoint;
	/* A setuid program is given only the rights of whoever ran it. */
	assume_user(&viewpoint, status.real_uid, gids.items[0]);
	viewpoint.groups = numbers_after(text, "\nGroups:");
	viewpoint.capabilities = status.real_uid ? 0 : status.capabilities & READING_CAPABILITIES;
	viewpoint.folder = read_link(folder_link);
	/* root_open() gives the likely root for a thread that has gone. */
	viewpoint.root = root_open(tid, likely_root);
	if (procfs_status(tid, &status))
		root_unref(take(viewpoint.root));
	return viewpoint;
}

/* Our own root and folder, for every process. */
static struct source_files *files_of_user(uid_t uid, gid_t gid)
{
	struct source_files *files = xcalloc(1, sizeof(*files));
	struct viewpoint own = viewpoint_of(getpid(), NULL);

	own.pid = 0;
	own.start_unix_ns = 0;
	if (uid != own.uid)
		assume_user(&own, uid, gid);
	vec_push(&files->named, own);
	return files;
}

struct source_files *source_files_of_target(const struct target *target,
					    const struct launch *launch)
{
	if (target->kind == TARGET_COMMAND)
		return files_of_user(launch->uid, launch->gid);
	struct source_files *files = xcalloc(1, sizeof(*files));

	vec_each(&target->pids, pid)
		vec_push(&files->named,
			 viewpoint_of((pid_t)*pid,
				      files->named.count ? vec_last(&files->named)->root : NULL));
	return files;
}

struct source_files *source_files_of_caller(void)
{
	uid_t uid = getuid();
	gid_t gid = getgid();

	sudo_caller(&uid, &gid);
	return files_of_user(uid, gid);
}

void source_files_free(struct source_files *files)
{
	if (!files)
		return;
	vec_each(&files->named, viewpoint)
		viewpoint_free(viewpoint);
	vec_free(&files->named);
	free(files);
}

/* Changes the calling thread alone, which is why it does without the C library's setgroups(). */
static int take_rights(const struct viewpoint *viewpoint)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	if (syscall(SYS_setgroups, viewpoint->groups.count, viewpoint->groups.items) &&
	    viewpoint->uid != geteuid())
		return last_error();
	setfsgid(viewpoint->gid);
	setfsuid(viewpoint->uid);
	/* These report no errors, but given -1 they return the current id. */
	if ((gid_t)setfsgid(-1) != viewpoint->gid || (uid_t)setfsuid(-1) != viewpoint->uid)
		return -EPERM;
	if (syscall(SYS_capget, &header, sets))
		return last_error();
	sets[0].effective &= viewpoint->capabilities;
	sets[1].effective = 0;
	return syscall(SYS_capset, &header, sets) ? last_error() : 0;
}

/* It goes by the file's real name, since a link called app.c can lead to a key. */
static bool has_source_name(int fd)
{
	AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
	AUTO_FREE char *path = read_link(link);

	for (const char *const *extension = runtime_source_extensions; path && *extension;
	     extension++)
		if (has_suffix(path, *extension))
			return true;
	return false;
}

static bool is_script(int fd)
{
	char start[2];

	return !fs_read_at(fd, 0, start, sizeof(start)) && !memcmp(start, "#!", sizeof(start));
}

static int open_source(int root_fd, const char *path, struct stat *status)
{
	AUTO_CLOSE int path_fd = fs_locate_beneath(root_fd, path, 0);

	if (path_fd < 0 || fstat(path_fd, status))
		return path_fd < 0 ? path_fd : last_error();
	bool is_named = has_source_name(path_fd);

	/* The files of /proc have no size, and reading some of them has effects. */
	if (!status->st_size || (!is_named && !(status->st_mode & S_IXUSR)))
		return -ENOEXEC;
	AUTO_CLOSE int fd = fs_reopen_regular(path_fd);

	return fd < 0 || is_named || is_script(fd) ? take_fd(&fd) : -ENOEXEC;
}

struct opening {
	const struct viewpoint *viewpoint;
	const char *path;
	struct stat status;
	int result;
};

/* The kernel then judges the whole path, with its access control lists, as for the target. */
static void *open_with_its_rights(void *opaque)
{
	struct opening *opening = opaque;

	opening->result =
		take_rights(opening->viewpoint) ?:
			open_source(opening->viewpoint->root->fd, opening->path, &opening->status);
	return NULL;
}

static int open_from(const struct viewpoint *viewpoint, const struct report *report,
		     const char *path, bool *is_newer)
{
	if (!viewpoint->root || (*path != '/' && !viewpoint->folder))
		return -ESRCH;
	AUTO_FREE char *whole =
		*path == '/' ? xstrdup(path) : xasprintf("%s/%s", viewpoint->folder, path);
	struct opening opening = { .viewpoint = viewpoint, .path = whole };
	uint64_t start_unix_ns = viewpoint->start_unix_ns ?: report->start_unix_ns;
	pthread_t thread;
	int error = pthread_create(&thread, NULL, open_with_its_rights, &opening);

	if (error)
		return -error;
	pthread_join(thread, NULL);
	*is_newer = start_unix_ns &&
		    timespec_ns(opening.status.st_mtim) > start_unix_ns + START_SLACK_NS;
	return opening.result;
}

static int open_for_process(const struct source_files *files, const struct report *report,
			    pid_t pid, const char *path, bool *is_newer)
{
	vec_each(&files->named, named)
		if (named->pid == pid || !named->pid || (!pid && files->named.count == 1))
			return open_from(named, report, path, is_newer);
	if (!pid)
		return -ESRCH;
	CLEANUP(viewpoint_free) struct viewpoint found = viewpoint_of(pid, NULL);

	/* Since it named the file, it may have become root, or left its pid to a root process. */
	if (!found.uid)
		assume_user(&found, NOBODY, NOBODY);
	return open_from(&found, report, path, is_newer);
}

int source_files_open(void *files, const struct report *report, pid_t pid, const char *path,
		      bool *is_newer)
{
	int fd = open_for_process(files, report, pid, path, is_newer);

	if (fd < 0)
		log_debug("no source text from %s: %s", path,
			  fd == -ENOEXEC ? "it is not a source file" : strerror(-fd));
	return fd;
}
