/* A wait on a futex that a runtime recognises as its own. */
#pragma once

#include "base/base.h"

/* A few bytes of the target's memory, as they were when an owner was read. */
struct lock_evidence {
	uint64_t address, value;
	size_t size; /* 0 if there is none */
};

struct runtime_wait {
	const char *global_lock; /* the name of the interpreter's lock, if the wait is for that */

	/* Otherwise the wait is for one of the language's own primitives. */
	const char *kind; /* a constant that lock_kind_name() also gives */
	char name[192];
	uint64_t address; /* 0 if it is not known */
	bool has_owner; /* some thread must let go of it */
	bool never_times_out; /* the thread polls, but does not give up */

	/* Set by read_owner(). While the evidence is unchanged, so are the wait and its owner. */
	uint32_t owner; /* the id that it gets from gettid(); 0 if there is none */
	bool is_owner_unknown;
	struct lock_evidence evidence[2];
};
