/*
 * A service that loses memory in one of several ways, and knows how much. For each request it makes
 * some short-lived buffers, replaces an entry of a bounded cache, and then leaks.
 *
 *   leaks KIND PAUSE_US WORK
 *
 * It serves from the start, and pauses after each request if PAUSE_US is not 0. WORK is what it
 * computes for each buffer. With a pause it serves only on demand: a line with a number has it
 * serve so many requests. To any line it answers with the requests served, the bytes leaked, and
 * its CPU time in microseconds.
 */
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>

#include "target.h"

#define BUFFERS 20
#define CACHE_ENTRIES 500
#define LEAK_BYTES 200
#define LARGE_BYTES (300 * 1024)
#define LARGE_EVERY 1024
#define QUEUE_SLOTS 256

struct node {
	struct node *next;
	uint64_t uses;
	char text[LEAK_BYTES - 16];
};

static uint64_t requests, leaked_bytes;
static long work;
static void *cache[CACHE_ENTRIES];
static void *volatile sink;

KEEP static void compute(void)
{
	uint64_t state = requests;

	for (long i = 0; i < work; i++) {
		state = state * 6364136223846793005ULL + 1;
		__asm__ volatile("" : "+r"(state));
	}
}

/* The contents are the same each time, so they do not show that a block has been used again. */
KEEP static void *filled(void *block, size_t size)
{
	CHECK(block);
	return memset(block, 'x', size);
}

KEEP static void use_buffers(void)
{
	void *buffers[BUFFERS];

	for (size_t i = 0; i < BUFFERS; i++) {
		buffers[i] = filled(malloc(64 + 48 * i), 64 + 48 * i);
		compute();
	}
	for (size_t i = 0; i < BUFFERS; i++)
		free(buffers[i]);
}

KEEP static void refresh_cache(void)
{
	void **entry = &cache[requests % CACHE_ENTRIES];

	free(*entry);
	*entry = filled(malloc(520), 520);
}

KEEP static void leak_small(void)
{
	sink = filled(malloc(LEAK_BYTES), LEAK_BYTES); /* the small leak */
	leaked_bytes += LEAK_BYTES;
}

KEEP static void leak_large(void)
{
	if (requests % LARGE_EVERY)
		return;
	sink = filled(malloc(LARGE_BYTES), LARGE_BYTES);
	leaked_bytes += LARGE_BYTES;
}

KEEP static void leak_fast(void)
{
	sink = filled(malloc(LARGE_BYTES), LARGE_BYTES);
	leaked_bytes += LARGE_BYTES;
}

KEEP static void leak_vector(void)
{
	static size_t used;
	static char *items;

	if (used + LEAK_BYTES > leaked_bytes) {
		leaked_bytes = leaked_bytes ? leaked_bytes * 3 / 2 : 4096;
		items = realloc(items, leaked_bytes);
		CHECK(items);
	}
	filled(items + used, LEAK_BYTES);
	used += LEAK_BYTES;
}

static struct node *newest;

KEEP static void leak_reachable(void)
{
	struct node *node = calloc(1, sizeof(*node));

	CHECK(node);
	node->next = newest;
	newest = node;
	leaked_bytes += sizeof(*node);
}

/* Each block is written to again, long after any window that saw it has closed. */
KEEP static void leak_written(void)
{
	static struct node *recent[4096];
	struct node **slot = &recent[requests % 4096];

	if (*slot)
		(*slot)->uses = requests;
	*slot = filled(malloc(sizeof(**slot)), sizeof(**slot));
	leaked_bytes += sizeof(**slot);
}

static void *_Atomic queue[QUEUE_SLOTS];

static void *free_queued(void *unused)
{
	for (;; usleep(1000))
		for (size_t i = 0; i < QUEUE_SLOTS; i++)
			if (queue[i])
				free(atomic_exchange(&queue[i], NULL));
}

KEEP static void hand_over(void)
{
	free(atomic_exchange(&queue[requests % QUEUE_SLOTS], filled(malloc(3000), 3000)));
}

static void leak_beside_thread(void)
{
	hand_over();
	leak_small();
}

/* One stack allocates all of these, and frees nine in ten. */
KEEP static void leak_sometimes(void)
{
	for (int i = 0; i < 10; i++) {
		sink = filled(malloc(LEAK_BYTES), LEAK_BYTES);
		compute();
		if (i != (int)(requests % 10))
			free(sink);
	}
	leaked_bytes += LEAK_BYTES;
}

KEEP static void leak_nothing(void)
{
}

/* Each of these keeps 1,000 bytes a request, but for the two that keep whole pages. */
#define KEEPER(name, ...)              \
	KEEP static void name(void)    \
	{                              \
		void *block = NULL;    \
                                       \
		__VA_ARGS__;           \
		CHECK((sink = block)); \
	}

KEEPER(by_malloc, block = malloc(1000))
KEEPER(by_calloc, block = calloc(10, 100))
KEEPER(by_realloc, sink = malloc(10), block = realloc(sink, 1000))
KEEPER(by_failed_realloc, sink = malloc(1000), block = realloc(sink, PTRDIFF_MAX / 2) ? NULL : sink)
KEEPER(by_posix_memalign, CHECK(!posix_memalign(&block, 256, 1000)))
KEEPER(by_aligned_alloc, block = aligned_alloc(8, 1000))
KEEPER(by_large_malloc, free(filled(malloc(40 << 20), 1)), block = malloc(40 << 20))

static char *map_pages(size_t count)
{
	char *pages = mmap(NULL, count * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);

	CHECK(pages != MAP_FAILED);
	return pages;
}

/* Of five pages it keeps the first and the last. */
KEEPER(by_mmap, block = map_pages(5), munmap((char *)block + 4096, 3 * 4096UL))
KEEPER(by_mremap, block = mremap(map_pages(1), 4096, 3 * 4096UL, MREMAP_MAYMOVE))

static void leak_by_each_function(void)
{
	by_malloc();
	by_calloc();
	by_realloc();
	by_failed_realloc();
	by_posix_memalign();
	by_aligned_alloc();
	by_large_malloc();
	by_mmap();
	by_mremap();
}

static const struct {
	const char *name;
	void (*leak)(void);
} kinds[] = {
	{ "small", leak_small },	 { "large", leak_large },
	{ "vector", leak_vector },	 { "reachable", leak_reachable },
	{ "written", leak_written },	 { "thread", leak_beside_thread },
	{ "sometimes", leak_sometimes }, { "family", leak_by_each_function },
	{ "none", leak_nothing },	 { "fast", leak_fast },
};

KEEP static void serve(void (*leak)(void), long count, long pause_us)
{
	for (long i = 0; i < count; i++, requests++) {
		use_buffers();
		refresh_cache();
		leak();
		if (pause_us)
			usleep(pause_us);
	}
}

int main(int argc, char **argv)
{
	long pause_us = number_at(argc, argv, 2, 0);
	struct pollfd input = { STDIN_FILENO, POLLIN, 0 };
	void (*leak)(void) = NULL;
	pthread_t thread;

	for (size_t i = 0; argc > 1 && i < sizeof(kinds) / sizeof(kinds[0]); i++)
		leak = strcmp(argv[1], kinds[i].name) ? leak : kinds[i].leak;
	CHECK(leak);
	work = number_at(argc, argv, 3, 1000);
	if (leak == leak_beside_thread)
		CHECK(!pthread_create(&thread, NULL, free_queued, NULL));
	serve(leak_nothing, CACHE_ENTRIES, 0);
	puts("ready");
	for (char line[32] = "";; memset(line, 0, sizeof(line))) {
		fflush(stdout);
		while (!pause_us && !poll(&input, 1, 0))
			serve(leak, 64, 0);
		if (read(STDIN_FILENO, line, sizeof(line) - 1) <= 0)
			return 0;
		serve(leak, strtol(line, NULL, 10), pause_us);
		printf("%lu %lu %.0f\n", requests, leaked_bytes,
		       1e3 * clock_ms(CLOCK_PROCESS_CPUTIME_ID));
	}
}
