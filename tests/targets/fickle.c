/*
 * A process that does things which can cost it its probes. It obeys lines of input, each the name
 * of an action below with an operand, and answers each with "ok".
 */
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "target.h"

#define PAGE_BYTES 4096

/* It has a page to itself, with other code before and after. */
KEEP __attribute__((aligned(PAGE_BYTES), section("fickle_code"))) void tick(void)
{
	STAP_PROBE(fickle, tick);
}

KEEP __attribute__((aligned(PAGE_BYTES), section("fickle_end"))) void after_tick(void)
{
}

static void serve(void);

static void call_tick(const char *count)
{
	for (long left = strtol(count, NULL, 10); left--;)
		tick();
}

static void *exec_self(void *unused)
{
	execl("/proc/self/exe", "fickle", NULL);
	abort();
}

/* The answer is the new program's "ready". */
static void exec_from_thread(const char *unused)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, exec_self, NULL) == 0);
	pause();
}

static void *outlive(void *main_thread)
{
	pthread_join((pthread_t)main_thread, NULL);
	puts("ok");
	serve();
	exit(0);
}

static void exit_main_thread(const char *unused)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, outlive, (void *)pthread_self()) == 0);
	pthread_exit(NULL);
}

/* The page then comes from the file again, without breakpoints. */
static void discard_code(const char *unused)
{
	CHECK(madvise((void *)tick, PAGE_BYTES, MADV_DONTNEED) == 0);
}

/* As programs do that want huge pages. */
static void move_code(const char *unused)
{
	void *copy =
		mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(copy != MAP_FAILED);
	memcpy(copy, (void *)tick, PAGE_BYTES);
	CHECK(mprotect(copy, PAGE_BYTES, PROT_READ | PROT_EXEC) == 0);
	CHECK(mremap(copy, PAGE_BYTES, PAGE_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, (void *)tick) !=
	      MAP_FAILED);
}

/* Puts the other function's code in its place. */
static void patch_code(const char *unused)
{
	CHECK(mprotect((void *)tick, PAGE_BYTES, PROT_READ | PROT_WRITE) == 0);
	memcpy((void *)tick, (void *)after_tick, 4);
	CHECK(mprotect((void *)tick, PAGE_BYTES, PROT_READ | PROT_EXEC) == 0);
}

static void make_code_writable(const char *unused)
{
	CHECK(mprotect((void *)tick, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
}

/* The child is born in the cgroup, and takes over the input. */
static void clone_into(const char *cgroup)
{
	struct clone_args arguments = { .flags = CLONE_INTO_CGROUP,
					.exit_signal = SIGCHLD,
					.cgroup = open(cgroup, O_PATH) };
	long child = syscall(SYS_clone3, &arguments, sizeof(arguments));

	CHECK(child >= 0);
	if (child)
		_exit(wait(NULL) != child);
}

static void serve(void)
{
	static const struct {
		const char *name;
		void (*run)(const char *operand);
	} actions[] = {
		{ "tick", call_tick },
		{ "exec", exec_from_thread },
		{ "exit-main", exit_main_thread },
		{ "discard", discard_code },
		{ "move", move_code },
		{ "patch", patch_code },
		{ "unprotect", make_code_writable },
		{ "clone", clone_into },
	};
	char line[4096];

	while (fgets(line, sizeof(line), stdin) && *line != '\n') {
		char *rest = line;
		const char *name = strsep(&rest, " \n"), *operand = strsep(&rest, "\n") ?: "";

		for (size_t i = 0; i < sizeof(actions) / sizeof(*actions); i++)
			if (strcmp(name, actions[i].name) == 0)
				actions[i].run(operand);
		puts("ok");
	}
}

int main(void)
{
	setvbuf(stdout, NULL, _IOLBF, 0);
	puts("ready");
	serve();
	return 0;
}
