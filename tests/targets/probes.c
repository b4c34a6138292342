/* Fires USDT probes with known values. */
#define _SDT_HAS_SEMAPHORES 1
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <sys/wait.h>

#include "target.h"

#define SEMAPHORE(name) \
	volatile unsigned short app_##name##_semaphore __attribute__((section(".probes"), used))

SEMAPHORE(tick);
SEMAPHORE(wide);
SEMAPHORE(text);
SEMAPHORE(twice);
SEMAPHORE(early);
SEMAPHORE(real);

struct request {
	int64_t id;
	int32_t status;
	const char *path;
};

__attribute__((constructor)) static void before_main(void)
{
	STAP_PROBE(app, early);
}

KEEP static void tick(long number)
{
	if (app_tick_semaphore)
		STAP_PROBE2(app, tick, number, (int)(number % 10));
	NO_TAIL_CALL();
}

KEEP static void count(long amount)
{
	for (long i = 0; i < amount; i++)
		tick(i);
}

static void timed(long amount)
{
	double start = clock_ms(CLOCK_MONOTONIC);

	count(amount);
	printf("%f\n", (clock_ms(CLOCK_MONOTONIC) - start) * 1e6 / (double)amount);
}

/* Each line of input starts a round, whose nanoseconds a hit are printed. */
static void rounds(long amount)
{
	do {
		timed(amount);
		fflush(stdout);
	} while (getchar() != EOF);
}

static void *count_in_thread(void *amount)
{
	count((long)amount);
	return NULL;
}

static void threads(long amount)
{
	pthread_t ids[64];
	long many = strtol(getenv("THREADS") ?: "4", NULL, 10);

	for (long i = 0; i < many; i++)
		CHECK(pthread_create(&ids[i], NULL, count_in_thread, (void *)(amount / many)) == 0);
	while (many--)
		pthread_join(ids[many], NULL);
}

static void forks(long amount)
{
	for (int i = 0; i < 3; i++) {
		if (fork() == 0) {
			count(amount);
			_exit(0);
		}
	}
	count(amount);
	while (wait(NULL) > 0)
		continue;
}

static void paced(long amount)
{
	for (long i = 0; i < amount; i++) {
		tick(i);
		usleep(1000);
	}
}

/* Prints each value: the edges of the range first, then random ones of every magnitude. */
static void wide(long amount)
{
	static const int64_t edges[] = { INT64_MIN, INT64_MAX, INT64_MAX, -1, 0, 31, -32 };
	uint64_t state = 1;

	for (long i = 0; i < amount; i++) {
		state = state * 6364136223846793005ULL + 1442695040888963407ULL;
		int64_t value = i < 7 ? edges[i] : (int64_t)state >> (i % 2 ? 0 : i / 2 % 64);

		STAP_PROBE2(app, wide, value, (uint64_t)value);
		printf("%ld\n", value);
	}
}

static void texts(long amount)
{
	static char long_text[301];
	struct request request = { 7, -404, "/index" };
	int file = memfd_create("text", 0);

	/* These pages are mapped but never touched, and the second string runs across two. */
	CHECK(pwrite(file, "untouched", 10, 0) == 10 &&
	      pwrite(file, "across pages", 13, (1 << 20) - 6) == 13);
	const char *cold = mmap(NULL, 2 << 20, PROT_READ, MAP_PRIVATE, file, 0);
	const char *all[] = { "plain",
			      "",
			      "caf\xc3\xa9 \x1b[2J\"\xff",
			      memset(long_text, 'x', 300),
			      cold,
			      cold + (1 << 20) - 6,
			      NULL };

	for (size_t i = 0; i < sizeof(all) / sizeof(*all); i++)
		STAP_PROBE3(app, text, all[i], &request, (int)i);
}

static void sites(long amount)
{
	for (int i = 0; i < amount; i++) {
		STAP_PROBE1(app, twice, (int8_t)-i);
		STAP_PROBE2(app, twice, (uint64_t)-1, i);
	}
}

static void reals(long amount)
{
	for (long i = 0; i < amount; i++) {
		volatile double half = (double)i / 2;

		STAP_PROBE2(app, real, half, (long double)half);
	}
}

/* Prints the semaphore for each line of input. */
static void semaphore(long amount)
{
	do {
		tick(0);
		printf("%d\n", app_tick_semaphore);
		fflush(stdout);
	} while (getchar() != EOF);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "count", count },
		{ "rounds", rounds },
		{ "threads", threads },
		{ "forks", forks },
		{ "paced", paced },
		{ "wide", wide },
		{ "texts", texts },
		{ "sites", sites },
		{ "reals", reals },
		{ "semaphore", semaphore },
		{ 0 },
	};

	return run_mode(modes, argc, argv);
}
