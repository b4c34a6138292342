/* For each line of input, a little of everything that a BPF program of ours can see. */
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sdt.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "target.h"

#define THREAD_COUNT 4
#define CALL_COUNT 25

KEEP static long twice(long number)
{
	DTRACE_PROBE2(errands, twice, number, "word");
	umask(022);
	return 2 * number;
}

KEEP static void *call(void *unused)
{
	for (long i = 0; i < CALL_COUNT; i++)
		CHECK(twice(i) == 2 * i);
	return NULL;
}

KEEP static void burn(void)
{
	BURN(150);
}

KEEP static void nap(void)
{
	usleep(30000);
	NO_TAIL_CALL();
}

KEEP static void give_up(void)
{
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	abort();
}

static void run_errands(const char *self)
{
	pthread_t thread;

	CHECK(prctl(PR_SET_NAME, "errands-begun") == 0);
	for (int i = 0; i < THREAD_COUNT; i++) {
		CHECK(pthread_create(&thread, NULL, call, NULL) == 0);
		pthread_join(thread, NULL);
	}
	burn();
	nap();
	if (fork() == 0)
		_exit(execl(self, self, "give-up", NULL));
	wait(NULL);
}

int main(int argc, char **argv)
{
	char line[32];

	if (argc > 1)
		give_up();
	setvbuf(stdout, NULL, _IOLBF, 0);
	puts("ready");
	while (fgets(line, sizeof(line), stdin) && *line == 'g') {
		run_errands(argv[0]);
		puts("done");
	}
	return 0;
}
