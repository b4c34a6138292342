/* After a line of input, calls leaf(5, 2) by N different stacks. Usage: branches N */
#include "target.h"

#define DEPTH 15

static volatile long sink;

KEEP void leaf(long first, long second);
KEEP void left(long path, int depth);
KEEP void right(long path, int depth);

void leaf(long first, long second)
{
	sink = first - second;
}

static inline __attribute__((always_inline)) void descend(long path, int depth)
{
	if (!depth)
		leaf(5, 2);
	else
		(path & 1 ? left : right)(path >> 1, depth - 1);
}

void left(long path, int depth)
{
	descend(path, depth);
	sink = 1;
}

void right(long path, int depth)
{
	descend(path, depth);
	sink = 2;
}

int main(int count, char **words)
{
	long stacks = count > 1 ? strtol(words[1], NULL, 10) : 0;

	puts("ready");
	fflush(stdout);
	getchar();
	for (long path = 0; path < stacks; path++)
		left(path, DEPTH);
	return 0;
}
