#include "wait/call.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <poll.h>
#include <sys/select.h>
#include <sys/wait.h>

#include "arch/syscall.h"
#include "base/fs.h"
#include "proc/memory.h"

#define LISTED_MAX_COUNT 4
/* The most descriptors that the kernel lets a process have, unless fs.nr_open is raised. */
#define POLLED_MAX_COUNT (1 << 20)

struct call {
	struct surroundings *surroundings;
	pid_t pid, tid;
	uint64_t arguments[SYSCALL_ARGUMENT_COUNT];
	struct call_wait wait;
	size_t object_count;
};

static void add_object(struct call *call, const char *text)
{
	AUTO_FREE char *before =
		call->object_count++ < LISTED_MAX_COUNT ? take(call->wait.object) : NULL;

	if (!call->wait.object)
		call->wait.object = xasprintf("%s%s%s", before ?: "", before ? ", " : "", text);
}

static void add_descriptor(struct call *call, int fd)
{
	const char *kind;
	AUTO_FREE char *text =
		call->object_count < LISTED_MAX_COUNT ?
			descriptor_describe(&call->surroundings->sockets, call->tid, fd, &kind) :
			NULL;

	add_object(call, text ?: "a closed descriptor");
}

static void read_descriptor(struct call *call)
{
	call->wait.fd = (int)call->arguments[0];
	call->wait.object = descriptor_describe(&call->surroundings->sockets, call->tid,
						call->wait.fd, &call->wait.kind);
}

static void read_file_lock(struct call *call, enum file_lock_kind kind)
{
	call->wait.file_lock = file_lock_kind_names[kind];
	call->wait.holder = file_lock_holder(&call->surroundings->file_locks, kind, call->pid,
					     call->tid, call->wait.fd);
}

static void read_flock(struct call *call)
{
	read_descriptor(call);
	read_file_lock(call, FILE_LOCK_FLOCK);
}

static void read_fcntl(struct call *call)
{
	int command = (int)call->arguments[1];

	read_descriptor(call);
	if (command == F_SETLKW || command == F_OFD_SETLKW)
		read_file_lock(call, command == F_SETLKW ? FILE_LOCK_POSIX : FILE_LOCK_OFD);
}

static void read_poll(struct call *call)
{
	size_t count = MIN((uint32_t)call->arguments[1], POLLED_MAX_COUNT);
	AUTO_FREE struct pollfd *polled = xcalloc(count + 1, sizeof(*polled));

	if (memory_read(call->tid, call->arguments[0], polled, count * sizeof(*polled)))
		return;
	for (size_t i = 0; i < count; i++)
		if (polled[i].fd >= 0)
			add_descriptor(call, polled[i].fd);
	if (!call->object_count)
		call->wait.kind = "timer";
}

/* select() looks no further than this, so its sets may be shorter than its count implies. */
static size_t descriptor_table_size(pid_t tid)
{
	AUTO_FREE char *text = fs_read_text("/proc/%d/status", tid);

	return procfs_number(text, "\nFDSize:", FD_SETSIZE);
}

static void read_select(struct call *call)
{
	size_t table_size = descriptor_table_size(call->tid);
	size_t count = MIN((uint32_t)call->arguments[0], MIN(table_size, POLLED_MAX_COUNT));
	AUTO_FREE uint8_t *readable = xcalloc(count / 8 + 1, 1);
	AUTO_FREE uint8_t *writable = xcalloc(count / 8 + 1, 1);
	uint8_t *sets[] = { readable, writable };

	for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
		if (call->arguments[1 + i] &&
		    memory_read(call->tid, call->arguments[1 + i], sets[i], (count + 7) / 8))
			return;
	for (size_t fd = 0; fd < count; fd++)
		if ((sets[0][fd / 8] | sets[1][fd / 8]) >> fd % 8 & 1)
			add_descriptor(call, (int)fd);
	if (!call->object_count)
		call->wait.kind = "timer";
}

static void read_epoll(struct call *call)
{
	AUTO_FREE char *text =
		fs_read_text("/proc/%d/fdinfo/%d", call->tid, (int)call->arguments[0]);
	char *rest = text;

	for (const char *line, *fd; (line = text_next_line(&rest));)
		if ((fd = after_prefix(line, "tfd:")))
			add_descriptor(call, (int)strtol(fd, NULL, 10));
}

static void list_processes(struct surroundings *known)
{
	CLEANUP(u32_vec_free) u32_vec pids = { 0 };
	struct process_status status;

	procfs_list("/proc", &pids);
	vec_each(&pids, pid)
		if (procfs_status((pid_t)*pid, &status) == 0)
			vec_push(&known->processes, status);
}

/* The caller knows its children by the pids of its own namespace. wanted is 0 for all. */
static void add_children(struct call *call, pid_t wanted)
{
	struct surroundings *known = call->surroundings;

	if (!known->processes.count)
		list_processes(known);
	vec_each(&known->processes, process) {
		if (process->parent != call->pid ||
		    (wanted && wanted != process->innermost_pid && wanted != process->tgid))
			continue;
		AUTO_FREE char *text = xasprintf("%d (%s)", process->tgid, process->comm);

		add_object(call, text);
	}
}

static void read_wait(struct call *call)
{
	add_children(call, MAX((pid_t)call->arguments[0], 0));
}

static void read_waitid(struct call *call)
{
	add_children(call, call->arguments[0] == P_PID ? (pid_t)call->arguments[1] : 0);
}

static const struct {
	const char *names, *kind;
	void (*read)(struct call *call);
} calls[] = {
	{ "?(p)@(read|write)?(v|v2|64)|@(recv|send)?(from|to|msg|mmsg|file)|accept?(4)|connect|f?("
	  "data)sync|ioctl|splice|getdents?(64)",
	  "file", read_descriptor },
	{ "flock", "file", read_flock },
	{ "fcntl", "file", read_fcntl },
	{ "?(p)poll", "poll", read_poll },
	{ "select|pselect6", "poll", read_select },
	{ "epoll_?(p)wait?(2)", "poll", read_epoll },
	{ "wait4|waitpid", "child", read_wait },
	{ "waitid", "child", read_waitid },
	{ "vfork|clone?(3)", "child", NULL },
	{ "?(clock_)nanosleep*", "timer", NULL },
	{ "pause|rt_sigsuspend|rt_sigtimedwait*", "signal", NULL },
};

struct call_wait call_wait_read(struct surroundings *surroundings, const struct event *event,
				const struct stack_record *stack)
{
	struct call call = { surroundings, (pid_t)event->pid, (pid_t)event->tid, .wait.fd = -1 };
	const char *name = syscall_name(stack->syscall);

	syscall_arguments(stack->syscall, stack->registers, call.arguments);
	for (size_t i = 0; name && !call.wait.kind && i < ARRAY_SIZE(calls); i++) {
		AUTO_FREE char *glob = xasprintf("@(%s)", calls[i].names);

		if (fnmatch(glob, name, FNM_EXTMATCH))
			continue;
		call.wait.kind = calls[i].kind;
		if (calls[i].read)
			calls[i].read(&call);
	}
	if (call.object_count > LISTED_MAX_COUNT) {
		AUTO_FREE char *listed = call.wait.object;

		call.wait.object =
			xasprintf("%s and %zu more", listed, call.object_count - LISTED_MAX_COUNT);
	}
	return call.wait;
}

void surroundings_free(struct surroundings *surroundings)
{
	sockets_free(&surroundings->sockets);
	file_locks_free(&surroundings->file_locks);
	vec_free(&surroundings->processes);
}
