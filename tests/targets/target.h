/* What the test programs share. They print "ready", and start their work on a line of input. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define KEEP __attribute__((noinline, used))
#else
#define KEEP __attribute__((noipa, used))
#endif

/* After a call, this keeps it from becoming a jump. */
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

/* In assembly, so that it stays one loop on one line, whatever the compiler. */
#ifdef __x86_64__
#define COUNT_DOWN(count) __asm__ volatile("1: dec %0; jnz 1b" : "+r"(count))
#else
#define COUNT_DOWN(count) __asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(count) : : "cc")
#endif

#define CHECK(condition)                    \
	do {                                \
		if (!(condition)) {         \
			perror(#condition); \
			abort();            \
		}                           \
	} while (0)

static inline void say_and_wait(const char *word)
{
	char byte = 0;

	puts(word);
	fflush(stdout);
	while (byte != '\n' && read(STDIN_FILENO, &byte, 1) == 1)
		continue;
}

static inline double clock_ms(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

/* Uses that much of the thread's CPU time, nearly all of it in the function that says so. */
#define BURN(ms)                                                               \
	for (double end_ = clock_ms(CLOCK_THREAD_CPUTIME_ID) + (ms);           \
	     clock_ms(CLOCK_THREAD_CPUTIME_ID) < end_;)                        \
		for (volatile int spin_ = 0; spin_ < 50000; spin_ = spin_ + 1) \
	continue

static inline long number_at(int argc, char **argv, int index, long otherwise)
{
	return index < argc ? strtol(argv[index], NULL, 10) : otherwise;
}

struct mode {
	const char *name;
	void (*run)(long amount);
};

/* Runs the mode that argv[1] names, with the amount in argv[2]. The last mode has no name. */
static inline int run_mode(const struct mode *modes, int argc, char **argv)
{
	while (argc > 1 && modes->name && strcmp(modes->name, argv[1]) != 0)
		modes++;
	CHECK(argc > 1 && modes->name);
	say_and_wait("ready");
	modes->run(number_at(argc, argv, 2, 300));
	return 0;
}
