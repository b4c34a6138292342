#include "source/syscalls/advice.h"

/* Calls that C libraries and runtimes no longer make, even for the function of the same name. */
static const struct {
	const char *name, *successors[4]; /* at most three, and then NULL */
} superseded[] = {
	{ "open", { "openat", "openat2" } },
	{ "creat", { "openat" } },
	{ "stat", { "newfstatat", "statx" } },
	{ "lstat", { "newfstatat", "statx" } },
	{ "fstat", { "newfstatat", "statx" } },
	{ "access", { "faccessat", "faccessat2" } },
	{ "mkdir", { "mkdirat" } },
	{ "mknod", { "mknodat" } },
	{ "rmdir", { "unlinkat" } },
	{ "unlink", { "unlinkat" } },
	{ "rename", { "renameat", "renameat2" } },
	{ "link", { "linkat" } },
	{ "symlink", { "symlinkat" } },
	{ "readlink", { "readlinkat" } },
	{ "chmod", { "fchmodat" } },
	{ "chown", { "fchownat" } },
	{ "lchown", { "fchownat" } },
	{ "utime", { "utimensat" } },
	{ "utimes", { "utimensat" } },
	{ "getdents", { "getdents64" } },
	{ "fork", { "clone", "clone3", "vfork" } },
	{ "vfork", { "clone", "clone3" } },
	{ "clone", { "clone3" } },
	{ "pipe", { "pipe2" } },
	{ "dup2", { "dup3" } },
	{ "accept", { "accept4" } },
	{ "select", { "pselect6" } },
	{ "poll", { "ppoll" } },
	{ "epoll_create", { "epoll_create1" } },
	{ "epoll_wait", { "epoll_pwait", "epoll_pwait2" } },
	{ "eventfd", { "eventfd2" } },
	{ "signalfd", { "signalfd4" } },
	{ "inotify_init", { "inotify_init1" } },
	{ "nanosleep", { "clock_nanosleep" } },
	{ "getrlimit", { "prlimit64" } },
	{ "setrlimit", { "prlimit64" } },
};

#define IN_VDSO "it is usually answered in user space, by the vDSO, without entering the kernel"
#define NEVER_RETURNS "a call is counted when it returns, and this one never does"

static const struct {
	const char *name, *reason;
} invisible[] = {
	{ "clock_gettime", IN_VDSO },	 { "clock_getres", IN_VDSO },
	{ "gettimeofday", IN_VDSO },	 { "time", IN_VDSO },
	{ "getcpu", IN_VDSO },		 { "exit", NEVER_RETURNS },
	{ "exit_group", NEVER_RETURNS },
};

/* The list ends with NULL, and is empty for a call that none has replaced. */
static const char *const *successors_of(const char *name)
{
	static const char *const none[] = { NULL };

	for (size_t i = 0; i < ARRAY_SIZE(superseded); i++)
		if (streq(superseded[i].name, name))
			return superseded[i].successors;
	return none;
}

const char *syscall_successor(const char *name)
{
	return successors_of(name)[0];
}

/* NULL if there are none, or if the user has asked for the likeliest of them already. */
static char *list_successors(const char *name, bool (*is_traced)(void *context, const char *name),
			     void *context)
{
	const char *const *successors = successors_of(name);
	char *list = NULL;

	if (!*successors || is_traced(context, *successors))
		return NULL;
	for (; *successors; successors++) {
		AUTO_FREE char *before = list;

		list = xasprintf("%s%s%s", before ?: "", before ? " or " : "", *successors);
	}
	return list;
}

void syscall_explain_absence(const char *name, bool (*is_traced)(void *context, const char *name),
			     void *context, struct report *report)
{
	AUTO_FREE char *successors = list_successors(name, is_traced, context);

	if (successors)
		report_add_note(report,
				"no call of %s was seen; many programs call %s in its place, so "
				"trace that too",
				name, successors);
	for (size_t i = 0; i < ARRAY_SIZE(invisible); i++)
		if (streq(invisible[i].name, name))
			report_add_note(report, "no call of %s was seen: %s", name,
					invisible[i].reason);
}
