/* Loads that are hard on a tracer. Each passes through mark() a known number of times. */
#define _SDT_HAS_SEMAPHORES 1
#include <dlfcn.h>
#include <pthread.h>
#include <sys/sdt.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "target.h"

#define FORKERS 4
#define PATH_BITS 16

volatile unsigned short storm_mark_semaphore __attribute__((section(".probes"), used));

static pthread_barrier_t barrier;

KEEP static long mark(long number)
{
	if (storm_mark_semaphore)
		STAP_PROBE1(storm, mark, number);
	umask(022);
	return number + 1;
}

static void fork_and_exec(long count)
{
	for (int status; count--;) {
		if (fork() == 0) {
			execl("/proc/self/exe", "storm", NULL);
			abort();
		}
		CHECK(wait(&status) > 0 && status == 0);
	}
}

static void execs(long count)
{
	for (int i = 0; i < FORKERS; i++) {
		if (fork() == 0) {
			fork_and_exec(count / FORKERS);
			_exit(0);
		}
	}
	for (int status; wait(&status) > 0;)
		CHECK(status == 0);
}

KEEP static void *parked(void *number)
{
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	mark((long)number);
	return NULL;
}

/* All of them wait until a line comes. */
static void threads(long count)
{
	pthread_t *ids = calloc(count, sizeof(*ids));
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 65536);
	pthread_barrier_init(&barrier, NULL, count + 1);
	for (long i = 0; i < count; i++)
		CHECK(pthread_create(&ids[i], &small, parked, (void *)i) == 0);
	pthread_barrier_wait(&barrier);
	say_and_wait("parked");
	pthread_barrier_wait(&barrier);
	while (count--)
		pthread_join(ids[count], NULL);
	free(ids);
}

static void zero(long number, int bit);
static void one(long number, int bit);

#define SPELL(name)                                                        \
	KEEP static void name(long number, int bit)                        \
	{                                                                  \
		if (bit == PATH_BITS)                                      \
			mark(number);                                      \
		else                                                       \
			(number >> bit & 1 ? one : zero)(number, bit + 1); \
		NO_TAIL_CALL();                                            \
	}

SPELL(zero)
SPELL(one)
SPELL(spell)

/* Each stack spells its number in binary. */
static void stacks(long count)
{
	for (long i = 0; i < count; i++)
		spell(i, 0);
}

/* Loads ./0.so and so on. */
static void libraries(long count)
{
	char name[32];

	for (long i = 0; i < count; i++) {
		snprintf(name, sizeof(name), "./%ld.so", i);
		CHECK(dlopen(name, RTLD_NOW));
	}
	say_and_wait("loaded");
	mark(count);
}

KEEP static long next_line(void)
{
	char line[32];

	return fgets(line, sizeof(line), stdin) ? 1 : 0;
}

/* A round for each line of input. Between them it is inside next_line(). */
static void rounds(long count)
{
	do {
		long sum = 0;

		for (long i = 0; i < count; i++)
			sum += mark(i);
		BURN(5);
		printf("%ld\n", sum);
		fflush(stdout);
	} while (next_line());
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "execs", execs },	    { "threads", threads }, { "stacks", stacks },
		{ "libraries", libraries }, { "rounds", rounds },   { 0 },
	};

	return argc == 1 ? (int)mark(-1) : run_mode(modes, argc, argv);
}
