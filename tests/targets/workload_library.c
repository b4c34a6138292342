/*
 * The native half of every workload of test_combinations.py. It is preloaded, and takes over
 * mkdir() for paths that start with '@', because every language can call that with no foreign
 * function interface. Such a path is an action and its argument, as in "@mark 2".
 */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/sdt.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "workload_threads.h"

#define HOLD_US 20000
#define PHASE_THREADS 3

static pthread_mutex_t contested = PTHREAD_MUTEX_INITIALIZER;

/* One call, one probe hit and one system call, each with the phase of the test as its argument. */
KEEP void mark(long phase)
{
	STAP_PROBE1(workload, mark, phase);
	syscall(SYS_getsid, phase);
	NO_TAIL_CALL();
}

static size_t read_file(const char *path, char *text, size_t room)
{
	int fd = open(path, O_RDONLY);
	ssize_t size = read(fd, text, room - 1);

	CHECK(size > 0 && close(fd) == 0);
	text[size] = '\0';
	return size;
}

static void *mark_in_thread(void *unused)
{
	mark(PHASE_THREADS);
	return NULL;
}

struct waiter {
	char syscall_path[96];
	atomic_bool may_lock;
};

/* Keeps the mutex for HOLD_US from when the waiter is seen asleep on it. */
static void *hold_mutex(void *argument)
{
	struct waiter *waiter = argument;
	char call[256], expected[64];

	snprintf(expected, sizeof(expected), "%d %p ", SYS_futex, (void *)&contested);
	pthread_mutex_lock(&contested);
	waiter->may_lock = true;
	while (read_file(waiter->syscall_path, call, sizeof(call)) && !strstr(call, expected))
		usleep(500);
	usleep(HOLD_US);
	pthread_mutex_unlock(&contested);
	return NULL;
}

/* Prints the least and the most nanoseconds that the wait can have taken. */
static void wait_for_mutex(void)
{
	double began_ms = clock_ms(CLOCK_MONOTONIC);
	struct waiter waiter = { 0 };
	char self[64] = "";
	pthread_t holder;

	CHECK(readlink("/proc/thread-self", self, sizeof(self) - 1) > 0);
	snprintf(waiter.syscall_path, sizeof(waiter.syscall_path), "/proc/%s/syscall", self);
	CHECK(pthread_create(&holder, NULL, hold_mutex, &waiter) == 0);
	while (!waiter.may_lock)
		usleep(500);
	pthread_mutex_lock(&contested);
	pthread_mutex_unlock(&contested);
	pthread_join(holder, NULL);
	dprintf(STDOUT_FILENO, "%d %.0f ", HOLD_US * 1000,
		(clock_ms(CLOCK_MONOTONIC) - began_ms) * 1e6);
}

/* Prints the pid as /proc has it, which is how tracer sees it, and the thread's CPU time in ns. */
static void describe(void)
{
	char pid[32] = "";

	CHECK(readlink("/proc/self", pid, sizeof(pid) - 1) > 0);
	dprintf(STDOUT_FILENO, "%s %.0f ", pid, clock_ms(CLOCK_THREAD_CPUTIME_ID) * 1e6);
}

static void *exec_again(void *unused)
{
	char line[8192], *words[128] = { 0 };
	size_t size = read_file("/proc/thread-self/cmdline", line, sizeof(line));
	sigset_t none;

	for (size_t at = 0, count = 0; at < size && count < 127; at += strlen(line + at) + 1)
		words[count++] = line + at;
	/* Runtimes block signals, and some close standard streams on exec. */
	sigemptyset(&none);
	pthread_sigmask(SIG_SETMASK, &none, NULL);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		fcntl(fd, F_SETFD, 0);
	CHECK(words[0] && execvp(words[0], words) == 0);
	return NULL;
}

static void rename_process(const char *name)
{
	int fd = open("/proc/self/comm", O_WRONLY);

	CHECK(write(fd, name, strlen(name)) > 0 && close(fd) == 0);
}

/* Stays in this call until the next line of input comes, and leaves that line to the workload. */
static void park(void)
{
	dprintf(STDOUT_FILENO, "parked\n");
	while (poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, -1) < 1)
		continue;
}

static void crash(bool keeps_handler)
{
	volatile int *volatile nowhere = NULL;

	if (!keeps_handler)
		signal(SIGSEGV, SIG_DFL);
	*nowhere = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
}

int mkdir(const char *path, mode_t mode)
{
	char action[32] = "", argument[32] = "";

	if (sscanf(path, "@%31s %31s", action, argument) < 1)
		return mkdirat(AT_FDCWD, path, mode);
	long number = strtol(argument, NULL, 10);

	if (strcmp(action, "mark") == 0)
		mark(number);
	else if (strcmp(action, "threads") == 0)
		run_threads(number, mark_in_thread);
	else if (strcmp(action, "wait") == 0)
		wait_for_mutex();
	else if (strcmp(action, "describe") == 0)
		describe();
	else if (strcmp(action, "name-thread") == 0)
		prctl(PR_SET_NAME, argument);
	else if (strcmp(action, "name-process") == 0)
		rename_process(argument);
	else if (strcmp(action, "exec") == 0)
		exec_again(NULL);
	else if (strcmp(action, "exec-in-thread") == 0)
		run_threads(1, exec_again);
	else if (strcmp(action, "park") == 0)
		park();
	else if (strcmp(action, "crash") == 0)
		crash(number);
	else
		abort();
	return 0;
}
