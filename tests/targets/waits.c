/* Waits and system calls of known lengths and numbers. Each mode prints what it measured. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "target.h"

#define SYSCALL_32_GETPID 20 /* writev, in the 64-bit table */

static int there[2], back[2];

static void pin(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	CHECK(sched_setaffinity(0, sizeof(one), &one) == 0);
}

static pthread_t spawn(void *(*run)(void *), long amount)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, run, (void *)amount) == 0);
	return thread;
}

#define TIMED(total, ...)                             \
	do {                                          \
		(total) -= clock_ms(CLOCK_MONOTONIC); \
		__VA_ARGS__;                          \
		(total) += clock_ms(CLOCK_MONOTONIC); \
	} while (0)

KEEP void long_nap(void)
{
	usleep(12000);
	NO_TAIL_CALL();
}

KEEP void short_nap(void)
{
	usleep(4000);
	NO_TAIL_CALL();
}

static void naps(long count)
{
	double long_ms = 0, short_ms = 0;

	for (long i = 0; i < count; i++) {
		TIMED(long_ms, long_nap());
		TIMED(short_ms, short_nap());
	}
	printf("%f %f\n", long_ms, short_ms);
}

KEEP void longer_blink(void)
{
	usleep(150);
	NO_TAIL_CALL();
}

KEEP void blink(void)
{
	usleep(20);
	NO_TAIL_CALL();
}

/* Far more waits than get a stack each. */
static void blinks(long count)
{
	double longer_ms = 0, brief_ms = 0;

	prctl(PR_SET_TIMERSLACK, 1);
	for (long i = 0; i < count; i++) {
		TIMED(longer_ms, longer_blink());
		for (int j = 0; j < 3; j++)
			TIMED(brief_ms, blink());
	}
	printf("%f %f\n", longer_ms, brief_ms);
}

KEEP void *burner(void *ms)
{
	BURN((double)(long)ms);
	return NULL;
}

static void rivals(long ms)
{
	pin();
	pthread_t other = spawn(burner, ms);

	burner((void *)ms);
	pthread_join(other, NULL);
}

KEEP void write_through(long count)
{
	static char block[4096] __attribute__((aligned(4096)));
	int fd = open(".", O_TMPFILE | O_WRONLY | O_DIRECT | O_SYNC, 0600);

	CHECK(fd >= 0);
	for (long i = 0; i < count; i++)
		CHECK(write(fd, block, sizeof(block)) > 0);
	close(fd);
}

KEEP void *echo(void *count)
{
	char byte;

	for (long i = 0; i < (long)count; i++)
		CHECK(read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1);
	return NULL;
}

KEEP void *serve(void *count)
{
	char byte = 0;

	for (long i = 0; i < (long)count; i++)
		CHECK(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1);
	return NULL;
}

static void ping_pong(long count)
{
	double ms = 0;

	pin();
	CHECK(pipe(there) == 0 && pipe(back) == 0);
	pthread_t other = spawn(echo, count);

	TIMED(ms, serve((void *)count));
	pthread_join(other, NULL);
	printf("%f\n", ms * 1e6 / (double)count);
}

KEEP void *never_wakes(void *unused)
{
	for (;;)
		pause();
}

KEEP void *naps_and_burns(void *unused)
{
	for (;;) {
		long_nap();
		burner((void *)3);
	}
}

/* Threads of every temper, which all go on for good. */
static void mixed(long unused)
{
	CHECK(pipe(there) == 0 && pipe(back) == 0);
	spawn(never_wakes, 0);
	spawn(naps_and_burns, 0);
	spawn(burner, 1L << 40);
	spawn(echo, 1L << 60);
	spawn(serve, 1L << 60);
	say_and_wait("started");
}

KEEP void *brief_life(void *unused)
{
	short_nap();
	return NULL;
}

static void brief_lives(long count)
{
	for (long i = 0; i < count; i++)
		pthread_join(spawn(brief_life, 0), NULL);
}

static pthread_mutex_t held_for_good = PTHREAD_MUTEX_INITIALIZER;
static long round_count;

/* Each of its waits ends on a whole millisecond, as do those of the threads on other CPUs. */
KEEP void *wait_in_step(void *cpu)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET((long)cpu, &one);
	CHECK(sched_setaffinity(0, sizeof(one), &one) == 0);
	prctl(PR_SET_TIMERSLACK, 1);
	for (long i = 0; i < round_count; i++) {
		long ms = (long)clock_ms(CLOCK_REALTIME) + 2;
		struct timespec until = { ms / 1000, ms % 1000 * 1000000 };

		CHECK(pthread_mutex_timedlock(&held_for_good, &until) != 0);
	}
	return NULL;
}

static void in_step(long count)
{
	pthread_t threads[2];
	cpu_set_t allowed;
	int started = 0;

	round_count = count;
	pthread_mutex_lock(&held_for_good);
	CHECK(sched_getaffinity(0, sizeof(allowed), &allowed) == 0);
	for (long cpu = 0; cpu < CPU_SETSIZE && started < 2; cpu++)
		if (CPU_ISSET(cpu, &allowed))
			threads[started++] = spawn(wait_in_step, cpu);
	while (started)
		pthread_join(threads[--started], NULL);
}

KEEP void *ask_for_parent(void *count)
{
	for (long i = 0; i < (long)count; i++)
		syscall(SYS_getppid);
	return NULL;
}

KEEP void fail_to_open(long count)
{
	for (long i = 0; i < count; i++) {
		CHECK(open("/no/such/file", O_RDONLY) < 0);
		CHECK(i % 2 || open("/", O_WRONLY) < 0);
	}
}

static void calls(long count)
{
	pthread_t threads[] = { spawn(ask_for_parent, count), spawn(ask_for_parent, 2 * count),
				spawn(ask_for_parent, 3 * count) };

	fail_to_open(100);
	for (int i = 0; i < 5; i++)
		long_nap();
	syscall(999);
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
}

static void calls_32(long count)
{
#ifdef __x86_64__
	for (long i = 0, result; i < count; i++) {
		__asm__ volatile("int $0x80"
				 : "=a"(result)
				 : "a"(SYSCALL_32_GETPID), "b"(7)
				 : "r8", "r9", "r10", "r11");
		CHECK(result == getpid());
	}
#endif
}

static void timed_calls(long count)
{
	double ms = 0;

	TIMED(ms, ask_for_parent((void *)count));
	printf("%f\n", ms * 1e6 / (double)count);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "naps", naps },
		{ "blinks", blinks },
		{ "rivals", rivals },
		{ "write", write_through },
		{ "ping-pong", ping_pong },
		{ "mixed", mixed },
		{ "brief-lives", brief_lives },
		{ "in-step", in_step },
		{ "calls", calls },
		{ "calls-32", calls_32 },
		{ "timed-calls", timed_calls },
		{ 0 },
	};

	return run_mode(modes, argc, argv);
}
