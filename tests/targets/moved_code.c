/* Moves its own code to anonymous memory at the same address, as loaders of huge pages do. */
#include <sys/mman.h>

#include "target.h"

#define MOVED_BYTES 65536
#define MOVED KEEP __attribute__((section("moved")))

extern char moved_start[] __asm__("__start_moved");

MOVED __attribute__((aligned(MOVED_BYTES))) void crunch(long ms)
{
	BURN(ms);
}

MOVED void middle(long ms)
{
	crunch(ms);
	NO_TAIL_CALL();
}

static void move(void)
{
	size_t size = getpagesize();
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(copy != MAP_FAILED);
	memcpy(copy, moved_start, size);
	CHECK(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, moved_start) == moved_start);
	CHECK(!mprotect(moved_start, size, PROT_READ | PROT_EXEC));
}

/* It moves the code "before" or "after" it says that it is ready. */
int main(int argc, char **argv)
{
	CHECK(argc == 2);
	if (!strcmp(argv[1], "before"))
		move();
	say_and_wait("ready");
	if (!strcmp(argv[1], "after"))
		move();
	middle(300);
	return 0;
}
