/* What every module uses: scope-based cleanup, allocation, time and small arithmetic. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Holds every signed and every unsigned 64-bit value, and any sum of them that a run can reach. */
typedef __int128 wide_int;

#undef ARRAY_SIZE /* libiberty defines it too */
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))
#define PRINTF(format_arg) __attribute__((format(printf, format_arg, (format_arg) + 1)))

#define KIB (1ULL << 10)
#define MIB (1ULL << 20)
#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_S 1000000000ULL

/* `unused` is for clang 14, which does not count the cleanup as a use of the variable. */
#define CLEANUP(function) __attribute__((cleanup(function), unused))
#define AUTO_FREE CLEANUP(free_at)
#define AUTO_CLOSE CLEANUP(close_at)
#define AUTO_FCLOSE CLEANUP(fclose_at)
#define AUTO_CLOSEDIR CLEANUP(closedir_at)

/* Defines function_at(), for use as CLEANUP(function_at). */
#define DEFINE_CLEANUP(type, function)                \
	static inline void function##_at(type *owner) \
	{                                             \
		if (*owner)                           \
			function(*owner);             \
	}

DEFINE_CLEANUP(FILE *, fclose)
DEFINE_CLEANUP(DIR *, closedir)

static inline void free_at(void *owner)
{
	free(*(void **)owner);
}

static inline void close_at(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

/* Yields the pointer and sets the variable to NULL, so that its scope no longer releases it. */
#define take(owner)                                 \
	({                                          \
		__typeof__(owner) taken_ = (owner); \
		(owner) = NULL;                     \
		taken_;                             \
	})

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

/* The negated errno of the call that just failed. It is never 0. */
static inline int last_error(void)
{
	int error = -errno;

	return error < 0 ? error : -EIO;
}

/*
 * These allocators never return NULL. When memory runs out, they free a reserve, try again, and
 * make memory_is_short() true; a run then ends and reports what it has. If memory runs out a second
 * time, the process exits. A size that a target chose goes to plain malloc() instead.
 */
void *xrealloc(void *memory, size_t size) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF(1) __attribute__((returns_nonnull));
/* Sets that reserve aside. main() calls it first. */
void memory_reserve(void);
/* Ends the run in the same way, before any allocation has failed. */
void memory_declare_short(void);
bool memory_is_short(void);

static inline uint64_t timespec_ns(struct timespec time)
{
	return time.tv_sec * NS_PER_S + time.tv_nsec;
}

static inline struct timespec ns_timespec(uint64_t time_ns)
{
	return (struct timespec){ (time_t)(time_ns / NS_PER_S), (long)(time_ns % NS_PER_S) };
}

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return timespec_ns(time);
}

/* The monotonic clock, which also stamps every event and side-band record. */
static inline uint64_t now_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

static inline bool streq(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

/* Returns what follows prefix in text, or NULL if text does not start with it. */
static inline const char *after_prefix(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

static inline bool has_suffix(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);

	return length >= tail && streq(text + length - tail, suffix);
}

static inline const char *path_base(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}
