// Keeps blocks from each form of operator new, and has new throw in between. It takes the commands
// of leaks.c.
#include <cstdint>
#include <new>
#include <vector>

#include "target.h"

struct alignas(256) Aligned {
	char bytes[1024];
};

static void *volatile sink;
static volatile size_t impossible = PTRDIFF_MAX / 2;
static long caught;

extern "C" {

KEEP void by_new()
{
	sink = operator new(1000);
}

KEEP void by_new_array()
{
	sink = new char[1000];
}

KEEP void by_nothrow()
{
	sink = new (std::nothrow) char[1000];
}

KEEP void by_aligned()
{
	sink = new Aligned;
}

KEEP void deletes_all()
{
	std::vector<int> numbers;

	for (int i = 0; i < 20; i++)
		numbers.push_back(i);
	sink = new Aligned;
	delete static_cast<Aligned *>(sink);
	sink = new char[300];
	delete[] static_cast<char *>(sink);
}

KEEP void throws()
{
	try {
		sink = operator new(impossible);
	} catch (const std::bad_alloc &) {
		caught++;
	}
}
}

// With an argument it does not ask for too much, for mimalloc aborts then if it was built as C.
int main(int argc, char **)
{
	puts("ready");
	fflush(stdout);
	for (char line[32] = ""; read(STDIN_FILENO, line, sizeof(line) - 1) > 0; fflush(stdout)) {
		for (long count = strtol(line, nullptr, 10); count > 0; count--) {
			if (argc == 1)
				throws();
			by_new();
			by_new_array();
			deletes_all();
			by_nothrow();
			by_aligned();
		}
		printf("%ld\n", caught);
	}
}
