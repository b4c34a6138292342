/* Threads and processes that come and go. */
#include <pthread.h>
#include <sys/wait.h>

#include "target.h"

#define BURNER(name)                     \
	KEEP static void *name(void *ms) \
	{                                \
		BURN((double)(long)ms);  \
		return NULL;             \
	}

BURNER(in_short_thread)
BURNER(in_last_thread)
BURNER(in_parent)
BURNER(in_child)
BURNER(before_exec)

static void short_threads(long count)
{
	for (pthread_t thread; count--; pthread_join(thread, NULL))
		CHECK(pthread_create(&thread, NULL, in_short_thread, (void *)3) == 0);
}

static void *outlive_main(void *ms)
{
	say_and_wait("alone");
	return in_last_thread(ms);
}

static void main_exits(long ms)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, outlive_main, (void *)ms) == 0);
	pthread_exit(NULL);
}

static void forks(long ms)
{
	if (fork() == 0)
		_exit(in_child((void *)ms) != NULL);
	in_parent((void *)ms);
	wait(NULL);
}

/* The child is there before tracing begins, and outlives its parent. */
static void orphan(long ms)
{
	if (fork() == 0) {
		say_and_wait("forked");
		_exit(in_child((void *)ms) != NULL);
	}
	pause();
}

static void *exec_next(void *ms)
{
	before_exec(ms);
	execl(getenv("NEXT") ?: "", "next", "chain", NULL);
	abort();
}

static void execs_from_thread(long ms)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, exec_next, (void *)ms) == 0);
	pause();
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "threads", short_threads }, { "main-exits", main_exits },  { "fork", forks },
		{ "orphan", orphan },	      { "exec", execs_from_thread }, { 0 },
	};

	return run_mode(modes, argc, argv);
}
