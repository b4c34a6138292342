/* The functions through which threads come to wait on a futex, and what they wait for there. */
#pragma once

#include "base/intern.h"
#include "unwind/unwind.h"

enum lock_kind {
	LOCK_FUTEX, /* no more is known */
	LOCK_MUTEX,
	LOCK_RWLOCK,
	LOCK_ONCE,
	LOCK_LIBC, /* of malloc, stdio and the like */
	LOCK_INTERPRETER,
	LOCK_MONITOR, /* the lock that an object has in some languages */
	LOCK_SEMAPHORE,
	LOCK_CONDVAR,
	LOCK_BARRIER,
	LOCK_JOIN,
	LOCK_PARK,
	LOCK_KIND_COUNT,
};

/* Which C library defines the structure that the futex lies in. */
enum lock_maker {
	MAKER_OTHER,
	MAKER_GLIBC,
	MAKER_MUSL,
};

struct primitive {
	enum lock_kind kind;
	enum lock_maker maker;
};

/* A cache of which functions are primitives. Zeroed, it is empty. */
struct primitives {
	struct interner functions; /* by file and address */
	VEC(struct primitive) found;
};

void primitives_free(struct primitives *primitives);

/* For a thread in a futex call. *depth gets how many of its frames the primitive takes. */
struct primitive primitive_waited_on(struct primitives *primitives, const unwound_vec *frames,
				     size_t *depth);

/* Whether a frame from depth on runs a once-initialiser. */
bool primitive_is_in_once(struct primitives *primitives, const unwound_vec *frames, size_t depth);

const char *lock_kind_name(enum lock_kind kind);
/* LOCK_FUTEX if there is no such kind. */
enum lock_kind lock_kind_named(const char *name);
/* "contended" if another thread holds it; "idle" if the thread waits for work; or "unknown". */
const char *lock_kind_state(enum lock_kind kind);
bool lock_kind_is_contended(enum lock_kind kind);
