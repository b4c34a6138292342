/* Stacks of known shapes. Most amounts are milliseconds. */
#include <alloca.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "target.h"

static long handler_ms;

KEEP static void leaf(long ms)
{
	BURN(ms);
}

#define CALLER(name, call)                 \
	KEEP static void name(long amount) \
	{                                  \
		call;                      \
		NO_TAIL_CALL();            \
	}

CALLER(middle, leaf(amount))
CALLER(outer, middle(amount))
CALLER(sixty, leaf(amount * 6))
CALLER(thirty, leaf(amount * 3))
CALLER(ten, leaf(amount))

static void split(long ms)
{
	for (long done = 0; done < ms; done += 70) {
		sixty(7);
		thirty(7);
		ten(7);
	}
}

KEEP static void recurse(long depth)
{
	volatile char locals[64];

	locals[0] = 0;
	if (depth > 1)
		recurse(depth - 1);
	else
		leaf(300 + locals[0]);
	NO_TAIL_CALL();
}

KEEP static void handler(int number)
{
	leaf(handler_ms);
	NO_TAIL_CALL();
}

KEEP static void interrupted(long ms, int flags)
{
	stack_t stack = { .ss_sp = malloc(1 << 16), .ss_size = 1 << 16 };
	struct sigaction action = { .sa_handler = handler, .sa_flags = flags };

	handler_ms = ms;
	CHECK(sigaltstack(&stack, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
	raise(SIGUSR1);
	NO_TAIL_CALL();
}

CALLER(on_own_stack, interrupted(amount, 0))
CALLER(on_alternate_stack, interrupted(amount, SA_ONSTACK))

KEEP static void read_clock(long ms)
{
	for (double end = clock_ms(CLOCK_MONOTONIC) + (double)ms; clock_ms(CLOCK_MONOTONIC) < end;)
		continue;
}

static void leave(int number)
{
	_exit(0);
}

/* Samples rarely land on one jump, so we point this entry's slot at the entry itself. */
KEEP static void spin_in_plt(long ms)
{
#ifdef __x86_64__
	char *entry, *jump;
	int distance;

	__asm__("lea sched_getcpu@PLT(%%rip), %0" : "=r"(entry));
	jump = memmem(entry, 16, "\xff\x25", 2);
	memcpy(&distance, jump + 2, sizeof(distance));
	memcpy(jump + 6 + distance, &entry, sizeof(entry));
#else
	const int *call, *entry;

	/* The call never runs, but leads to the entry: adrp x16, page; ldr x17, [x16, offset] */
	__asm__("adr %0, 1f; b 2f; 1: bl sched_getcpu; 2:" : "=r"(call));
	entry = call + ((int)((unsigned int)*call << 6) >> 6);
	long pages = (int)((unsigned int)entry[0] << 8) >> 13 << 2 | (entry[0] >> 29 & 3);

	memcpy((char *)(((long)entry & -4096) + pages * 4096 + (entry[1] >> 10 & 4095) * 8L),
	       &entry, sizeof(entry));
#endif
	signal(SIGALRM, leave);
	ualarm(ms * 1000, 0);
	sched_getcpu();
	NO_TAIL_CALL();
}

KEEP static int compare(const void *a, const void *b)
{
	int order = strcmp(a, b);

	NO_TAIL_CALL();
	return order;
}

KEEP static void *sort_words(void *ms)
{
	char(*words)[24] = calloc(2000, sizeof(*words));

	for (double end = clock_ms(CLOCK_THREAD_CPUTIME_ID) + (double)*(long *)ms;
	     clock_ms(CLOCK_THREAD_CPUTIME_ID) < end;) {
		for (int i = 0; i < 2000; i++)
			snprintf(words[i], sizeof(*words), "%g",
				 strtod(words[i], NULL) / 3 + i * 7919 % 1009);
		qsort(words, 2000, sizeof(*words), compare);
	}
	free(words);
	NO_TAIL_CALL();
	return NULL;
}

static void sort_twice(long ms)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, sort_words, &ms) == 0);
	sort_words(&ms);
	pthread_join(thread, NULL);
}

/* gcc finds this frame's caller through an expression that reads memory. */
KEEP static void realigned(long ms)
{
	volatile char aligned[64] __attribute__((aligned(128)));
	volatile char *sized = alloca(ms);

	aligned[0] = sized[0] = 0;
	leaf(ms + aligned[0]);
	NO_TAIL_CALL();
}

/* Pages in the middle of this frame are never touched. */
KEEP static void hollow(long kib)
{
	volatile char *large = alloca(kib * 1024);

	large[0] = 0;
	leaf(300);
	NO_TAIL_CALL();
}

#ifdef __GLIBC__
KEEP static void in_fiber(void)
{
	leaf(handler_ms);
	NO_TAIL_CALL();
}

static void fiber(long ms)
{
	ucontext_t back, context;

	handler_ms = ms;
	getcontext(&context);
	context.uc_stack.ss_size = 1 << 16;
	context.uc_stack.ss_sp =
		mmap(NULL, 1 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	context.uc_link = &back;
	makecontext(&context, in_fiber, 0);
	swapcontext(&back, &context);
}
#endif

KEEP static void touch_pages(long pages)
{
	volatile char *memory = mmap(NULL, pages * 4096, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise((void *)memory, pages * 4096, MADV_NOHUGEPAGE);
	for (long i = 0; i < pages; i++)
		memory[i * 4096] = 1;
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "chain", outer },
		{ "split", split },
		{ "recurse", recurse },
		{ "signal", on_own_stack },
		{ "altstack", on_alternate_stack },
		{ "vdso", read_clock },
		{ "plt", spin_in_plt },
		{ "sort", sort_twice },
		{ "realigned", realigned },
		{ "hollow", hollow },
		{ "faults", touch_pages },
#ifdef __GLIBC__
		{ "fiber", fiber },
#endif
		{ 0 },
	};
	int status = run_mode(modes, argc, argv);

	NO_TAIL_CALL();
	return status;
}
