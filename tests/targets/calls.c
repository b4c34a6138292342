/* Calls with known counts, arguments and lengths. */
#include <pthread.h>
#include <stdint.h>
#include <sys/wait.h>

#include "target.h"

static volatile long sink;

/* The kernel single-steps its first instruction, and emulates a later one. */
KEEP static long add(long a, long b)
{
	long product = a * 3;

	if (__builtin_expect(product == -3, 0))
		sink = b;
	return a + b;
}

/* The kernel emulates its first instruction. */
KEEP __attribute__((optimize("O0"))) static long framed(long a, long b)
{
	return a + b;
}

KEEP static long many(long a, long b, long c, long d, long e, long f, long g, const char *h)
{
	return sink = a + b + c + d + e + f + g + *h;
}

KEEP static void nap(long ms)
{
	usleep(ms * 1000);
	NO_TAIL_CALL();
}

KEEP static void hand_over(long ms)
{
	nap(ms);
}

KEEP static void into_libc(long ms)
{
	usleep(ms * 1000);
}

KEEP static long descend(long depth)
{
	long below = depth ? descend(depth - 1) : (nap(20), 0);

	NO_TAIL_CALL();
	return below + 1;
}

KEEP static void through_pointer(void (*next)(long), long ms)
{
	next(ms);
}

/* It has no frame, and each case has its own return. */
KEEP static long choose(long which)
{
	switch (which) {
	case 0:
		return sink + 11;
	case 1:
		return sink * 7;
	case 2:
		sink = 0;
		return 2;
	case 3:
		return sink ^ 99;
	case 4:
		return sink - 4;
	case 5:
		return sink | 55;
	default:
		return -1;
	}
}

/* count_down loops back to its first instruction. The other two keep bytes that look like returns
 * among their code. */
long count_down(long rounds);
long with_data(void);
long with_table(void);
#ifdef __x86_64__
#define RETURN_BYTES 0xc3c3c3c3
__asm__(".text\n"
	".type count_down, @function\n"
	"count_down: dec %rdi; jnz count_down; mov $7, %eax; ret\n"
	".size count_down, . - count_down\n"
	".type with_data, @function\n"
	"with_data: mov 1f(%rip), %eax; jmp 2f; 1: .long 0xc3c3c3c3; 2: ret\n"
	".size with_data, . - with_data\n"
	".type with_table, @function\n"
	"with_table: lea 1f(%rip), %rdx; mov $4, %ecx; add %rdx, %rcx; jmp *%rcx\n"
	"1: .long 0xc3c3c3c3; mov (%rdx), %eax; ret\n"
	".size with_table, . - with_table\n");
#else
#define RETURN_BYTES 0xd65f03c0
__asm__(".text\n"
	".type count_down, @function\n"
	"count_down: subs x0, x0, 1; b.ne count_down; mov x0, 7; ret\n"
	".size count_down, . - count_down\n"
	".type with_data, @function\n"
	"with_data: ldr w0, 1f; b 2f; 1: .long 0xd65f03c0; 2: ret\n"
	".size with_data, . - with_data\n"
	".type with_table, @function\n"
	"with_table: adr x1, 1f; mov x2, 4; add x2, x1, x2; br x2\n"
	"1: .long 0xd65f03c0; ldr w0, [x1]; ret\n"
	".size with_table, . - with_table\n");
#endif

KEEP static long pick_plain(long a)
{
	return a + 1;
}

KEEP static long pick_fancy(long a)
{
	return a + 2;
}

static long (*resolve_pick(void))(long)
{
	return sink ? pick_plain : pick_fancy;
}

long pick(long a) __attribute__((ifunc("resolve_pick")));

static inline __attribute__((always_inline)) long melted(long a)
{
	return a * sink;
}

KEEP static long inner(long a)
{
	return framed(a, 1) + framed(a, 2);
}

KEEP static long outer(long a)
{
	return inner(a) + 1;
}

static void assorted(long amount)
{
	for (long i = 0; i < amount; i++) {
		CHECK(add(i, -5) == i - 5 && outer(i) == 2 * i + 4);
		CHECK(many(1, 2, 3, 4, 5, 6, -i, "hello") == 21 - i + 'h');
		CHECK(count_down(5) == 7 && with_data() == RETURN_BYTES && pick(i) == i + 2);
		CHECK(with_table() == RETURN_BYTES);
		sink = 0;
		sink = melted(choose(i % 7) * 0);
	}
}

static void timed(long ms)
{
	hand_over(ms);
	descend(100);
	through_pointer(nap, ms);
	into_libc(ms);
	NO_TAIL_CALL();
}

static void *add_in_thread(void *amount)
{
	for (long i = 0; i < (long)amount; i++)
		sink = add(i, 1) + outer(i);
	return NULL;
}

static void threads(long amount)
{
	pthread_t ids[16];

	for (size_t i = 0; i < 16; i++)
		CHECK(pthread_create(&ids[i], NULL, add_in_thread, (void *)(amount / 16)) == 0);
	for (size_t i = 0; i < 16; i++)
		pthread_join(ids[i], NULL);
}

/* Calls add as fast as it can and framed now and then, and prints how often that was. */
static void hot(long ms)
{
	long rounds = 0;

	for (double end = clock_ms(CLOCK_MONOTONIC) + (double)ms; clock_ms(CLOCK_MONOTONIC) < end;
	     rounds++) {
		for (int i = 0; i < 20000; i++)
			sink = add(i, 1);
		sink = framed(1, 2);
	}
	printf("%ld\n", rounds);
}

/* Each line of input starts a round, whose nanoseconds a call are printed. */
static void rounds_of(long (*function)(long, long), long amount)
{
	do {
		double start = clock_ms(CLOCK_MONOTONIC);

		for (long i = 0; i < amount; i++)
			sink = function(i, 1);
		printf("%f\n", (clock_ms(CLOCK_MONOTONIC) - start) * 1e6 / (double)amount);
		fflush(stdout);
	} while (getchar() != EOF);
}

static void add_rounds(long amount)
{
	rounds_of(add, amount);
}

static void framed_rounds(long amount)
{
	rounds_of(framed, amount);
}

static void copies(long amount)
{
	static char from[5000], to[5000];
	void *(*volatile copy)(void *, const void *, size_t) = memcpy;

	while (amount--)
		copy(to, from, 4321);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "assorted", assorted },     { "timed", timed },
		{ "threads", threads },	      { "hot", hot },
		{ "add-rounds", add_rounds }, { "framed-rounds", framed_rounds },
		{ "copies", copies },	      { 0 },
	};
	int status = run_mode(modes, argc, argv);

	NO_TAIL_CALL();
	return status;
}
