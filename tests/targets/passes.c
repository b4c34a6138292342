/* A compiler in outline. Its arguments are the rounds to do, and the milliseconds of each round
 * that go to a pass that an upgrade added, which also looks ten times for a file. */
#include <fcntl.h>

#include "target.h"

#define PASS __attribute__((noinline))

static inline __attribute__((always_inline)) void scan(long ms)
{
	BURN(ms); // scan
}

PASS static void parse(void)
{
	scan(6);
}

PASS static void emit(void)
{
	BURN(4);
}

PASS static void check_aliases(long ms)
{
	char path[1];

	for (int i = 0; i < 10; i++)
		CHECK(readlinkat(AT_FDCWD, "/no/such/summary", path, sizeof(path)) < 0);
	BURN(ms);
}

PASS static void optimise(long slow_ms)
{
	BURN(5);
	if (slow_ms)
		check_aliases(slow_ms);
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	say_and_wait("ready");
	for (long round = number_at(argc, argv, 1, 20); round; round--) {
		parse();
		optimise(number_at(argc, argv, 2, 0));
		emit();
	}
	return 0;
}
