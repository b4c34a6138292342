/* Spends its time two inlined calls deep, in a function that it does not export. */
#include "target.h"

static inline __attribute__((always_inline)) void innermost(long count)
{
	COUNT_DOWN(count); /* in innermost */
}

static inline __attribute__((always_inline)) void between(long count)
{
	innermost(count); /* in between */
	NO_TAIL_CALL();
}

KEEP static void holder(long count)
{
	between(count); /* in holder */
}

KEEP void run(long ms)
{
	for (double end = clock_ms(CLOCK_THREAD_CPUTIME_ID) + (double)ms;
	     clock_ms(CLOCK_THREAD_CPUTIME_ID) < end;)
		holder(500000); /* in run */
}

int main(int argc, char **argv)
{
	say_and_wait("ready");
	run(number_at(argc, argv, 1, 50));
	return 0;
}
