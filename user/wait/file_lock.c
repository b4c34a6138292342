/*
 * /proc/locks lists each lock with the pid that took it, and below it the requests that wait. But a
 * flock or OFD lock belongs to an open file, and not to a process: the kernel shows no pid for an
 * OFD lock, and a shell's `flock 9` exits while the shell holds on. The holder is then a process
 * whose descriptor shows the lock in its fdinfo.
 */
#include "wait/file_lock.h"

#include <sys/sysmacros.h>

#include "base/fs.h"
#include "proc/procfs.h"

#define DESCRIPTORS_MAX_COUNT 100000

const char *const file_lock_kind_names[FILE_LOCK_KIND_COUNT] = { "flock", "posix", "ofd" };

static const char *next_word(const char *text)
{
	text += strcspn(text, " \t");
	return text + strspn(text, " \t");
}

static dev_t parse_device(const char *text, int base)
{
	char *end;
	unsigned int high = strtoul(text, &end, base);

	return *end == ':' ? makedev(high, strtoul(end + 1, NULL, base)) : 0;
}

/* 3: -> FLOCK  ADVISORY  WRITE 1234 08:01:5678 0 EOF */
bool file_lock_parse(const char *line, struct file_lock *lock)
{
	static const char *const words[FILE_LOCK_KIND_COUNT] = { "FLOCK ", "POSIX ", "OFDLCK " };
	const char *at = line + strspn(line, " \t");

	*lock = (struct file_lock){ .number = strtoull(at, NULL, 10) };
	at = next_word(at);
	lock->is_waiting = after_prefix(at, "->");
	at = lock->is_waiting ? next_word(at) : at;
	while (lock->kind < FILE_LOCK_KIND_COUNT && !after_prefix(at, words[lock->kind]))
		lock->kind++;
	at = next_word(next_word(next_word(at)));
	lock->pid = (pid_t)strtol(at, NULL, 10);
	at = next_word(at);
	const char *colon = memrchr(at, ':', strcspn(at, " "));

	if (lock->kind == FILE_LOCK_KIND_COUNT || !colon)
		return false;
	lock->device = parse_device(at, 16);
	lock->inode = strtoull(colon + 1, NULL, 10);
	lock->first_byte = strtoull(next_word(at), NULL, 10);
	return true;
}

void file_locks_free(struct file_locks *locks)
{
	vec_free(&locks->listed);
	vec_free(&locks->open);
}

/* Appends the locks on the lines that start with prefix. A pid other than 0 replaces theirs. */
static void parse_lines(char *text, const char *prefix, pid_t pid, file_lock_vec *locks)
{
	struct file_lock lock;

	for (const char *line, *rest; (line = text_next_line(&text));) {
		if ((rest = after_prefix(line, prefix)) && file_lock_parse(rest, &lock)) {
			lock.pid = pid ?: lock.pid;
			vec_push(locks, lock);
		}
	}
}

static void read_open_locks(file_lock_vec *locks)
{
	CLEANUP(u32_vec_free) u32_vec pids = { 0 }, fds = { 0 };
	size_t count = 0;

	procfs_list("/proc", &pids);
	vec_each(&pids, pid) {
		AUTO_FREE char *folder = xasprintf("/proc/%u/fdinfo", *pid);

		/* procfs_list() leaves out 0. */
		fds.count = 0;
		vec_push(&fds, 0);
		procfs_list(folder, &fds);
		vec_each(&fds, fd) {
			if (count++ == DESCRIPTORS_MAX_COUNT)
				return;
			AUTO_FREE char *text = fs_read_text("%s/%u", folder, *fd);

			parse_lines(text, "lock:", (pid_t)*pid, locks);
		}
	}
}

/* A line of mountinfo starts with the mount's id, its parent's, and its device. */
static dev_t device_of_mount(pid_t tid, uint64_t mount_id)
{
	AUTO_FREE char *table = fs_read_text("/proc/%d/mountinfo", tid);

	for (char *rest = table, *line; (line = text_next_line(&rest));)
		if (strtoull(line, NULL, 10) == mount_id)
			return parse_device(next_word(next_word(line)), 10);
	return 0;
}

/* /proc tells the file without a call to its file system, which might be the one that hangs. */
static void identify_file(pid_t tid, int fd, struct file_lock *request)
{
	AUTO_FREE char *text = fs_read_text("/proc/%d/fdinfo/%d", tid, fd);

	request->inode = procfs_number(text, "\nino:", 0);
	request->device = device_of_mount(tid, procfs_number(text, "\nmnt_id:", 0));
}

/* A process does not see the mount of a file that it opened in another namespace or root. */
static bool is_on_same_file(const struct file_lock *lock, const struct file_lock *request)
{
	return lock->inode == request->inode &&
	       (!request->device || lock->device == request->device);
}

/* *is_unsure is set if the process waits for several ranges of the file, with different holders. */
static const struct file_lock *find_blocker(const file_lock_vec *listed,
					    const struct file_lock *request, bool *is_unsure)
{
	const struct file_lock *held = NULL, *blocker = NULL;

	vec_each(listed, lock) {
		if (!lock->is_waiting)
			held = lock;
		if (!lock->is_waiting || !held || held->number != lock->number ||
		    lock->kind != request->kind || !is_on_same_file(lock, request) ||
		    (lock->pid > 0 && lock->pid != request->pid))
			continue;
		*is_unsure |=
			blocker && blocker != held && (held->pid <= 0 || blocker->pid != held->pid);
		blocker = held;
	}
	return blocker;
}

pid_t file_lock_holder(struct file_locks *locks, enum file_lock_kind kind, pid_t pid, pid_t tid,
		       int fd)
{
	struct file_lock request = { .kind = kind, .pid = pid };
	bool is_unsure = false;

	identify_file(tid, fd, &request);
	if (!locks->has_listed) {
		AUTO_FREE char *text = fs_read_text("/proc/locks");

		parse_lines(text, "", 0, &locks->listed);
		locks->has_listed = true;
	}
	const struct file_lock *blocker = find_blocker(&locks->listed, &request, &is_unsure);

	if (blocker && !is_unsure && blocker->pid > 0 && procfs_live_thread(blocker->pid))
		return blocker->pid;
	/* In a PID namespace, /proc/locks leaves out a lock whose taker has exited. A flock covers
	 * the whole file, so any other on that file is the one. */
	if (is_unsure || (!blocker && kind != FILE_LOCK_FLOCK))
		return 0;
	if (!locks->has_open)
		read_open_locks(&locks->open);
	locks->has_open = true;
	vec_each(&locks->open, lock)
		if (is_on_same_file(lock, blocker ?: &request) &&
		    lock->kind == (blocker ? blocker->kind : kind) &&
		    (!blocker || lock->first_byte == blocker->first_byte))
			return lock->pid;
	return 0;
}
