/* The native allocators that tracer knows: their functions, and what shows that a block is free. */
#pragma once

#include "allocations.h"
#include "elf/object.h"

/* Where a block comes from. It is the origin in a probe's cookie. */
enum origin {
	ORIGIN_MIMALLOC,
	ORIGIN_TCMALLOC,
	ORIGIN_JEMALLOC,
	ORIGIN_GLIBC,
	ORIGIN_MUSL,
	ORIGIN_UNKNOWN, /* some other file that defines malloc */
	ORIGIN_RUNTIME, /* a site of runtime/allocation.h; it is no allocator of this table */
};

struct allocator {
	const char *name;
	const char *markers[4]; /* a file that defines one of these holds it */
	const char *prefixes[3]; /* with which it may define its functions, besides with none */
	const char *own_glob; /* on the symbols of its inner functions */
	bool defines_new; /* its operator new does not go through malloc */
	/* Its C functions are known to return to their callers; no exception passes them. */
	bool always_returns;
	/* A large block gets a mapping of its own, which is resized and removed with the block. */
	bool maps_large_blocks;
	/* The bits of the word before a block that stay the same while it is held. */
	uint64_t header_mask;
	/* Whether its books show that a block with that header is free. It may be NULL. */
	bool (*is_free)(pid_t tid, uint64_t address, uint64_t header);
};

extern const struct allocator allocators[ORIGIN_RUNTIME];

struct allocator_function {
	const char *name;
	enum allocation_role role;
	uint8_t size_argument, count_argument, pointer_argument; /* each may be NO_ARGUMENT */
	bool is_operator; /* new, which can throw, or delete */
};

struct found_function {
	uint64_t elf_vaddr;
	const struct allocator_function *function;
};

typedef VEC(struct found_function) found_function_vec;

/*
 * Appends the functions of the table that a file defines. Returns false if they make no allocator,
 * as in a file that has only an operator new which calls malloc.
 */
bool allocator_find(struct object *object, enum origin *origin, found_function_vec *found);
