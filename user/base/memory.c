#include "base/base.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/resource.h>

/* The reserve is never written to, so it takes address space but no memory. */
#define RESERVE_BYTES (32 * MIB)

static _Atomic(void *) reserve;
static atomic_bool is_short;

void memory_reserve(void)
{
	struct rlimit space;

	/*
	 * glibc gives each thread an arena that takes 64 MB of address space, more than the
	 * reserve.
	 */
	if (getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur != RLIM_INFINITY)
		mallopt(M_ARENA_MAX, 1);
	reserve = malloc(RESERVE_BYTES);
}

void memory_declare_short(void)
{
	is_short = true;
}

bool memory_is_short(void)
{
	return is_short;
}

static void spend_reserve(void)
{
	void *spare = atomic_exchange(&reserve, NULL);

	if (!spare) {
		fputs("tracer: out of memory; raise the limit (ulimit -v) or trace less\n", stderr);
		_exit(EXIT_FAILURE);
	}
	is_short = true;
	free(spare);
}

void *xrealloc(void *memory, size_t size)
{
	void *moved;

	while (!(moved = realloc(memory, MAX(size, 1))))
		spend_reserve();
	return moved;
}

void *xcalloc(size_t count, size_t size)
{
	void *memory;

	while (!(memory = calloc(MAX(count, 1), MAX(size, 1))))
		spend_reserve();
	return memory;
}

char *xstrndup(const char *text, size_t length)
{
	length = strnlen(text, length);
	return memcpy(xcalloc(length + 1, 1), text, length);
}

char *xstrdup(const char *text)
{
	return xstrndup(text, strlen(text));
}

char *xasprintf(const char *format, ...)
{
	for (;;) {
		va_list args;
		char *text;

		va_start(args, format);
		int length = vasprintf(&text, format, args);
		va_end(args);
		if (length >= 0)
			return text;
		spend_reserve();
	}
}
