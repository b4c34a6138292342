/*
 * V8's builtins: the interpreter, the inline caches and much of the standard library. They are
 * generated when V8 is built, and lie together in its file without unwind rules. An isolate may run
 * a copy of them that lies nearer to its own code. So a place in them is given as an offset from
 * the first builtin in V8's list, which is not always the lowest.
 */
#pragma once

#include "runtime/node/heap.h"

enum v8_builtin_role {
	V8_BUILTIN_UNSEEN, /* its name has not been read yet */
	V8_BUILTIN_WORKS, /* ArrayMap or LoadIC, say */
	V8_BUILTIN_PASSES, /* it only leads to the next function or bytecode, or has no name */
	V8_BUILTIN_HANDLES_BYTECODE,
	V8_BUILTIN_INTERPRETS, /* an interpreted function's frame has its return address here */
};

struct v8_builtin {
	int64_t offset;
	uint32_t size, index;
	enum v8_builtin_role role;
	char *name; /* as its symbol, in a file that has symbols */
};

/* A zeroed one is empty. */
struct v8_builtins {
	VEC(struct v8_builtin) sorted;
	uint64_t names_address; /* of V8's builtin_metadata, or 0 */
};

void v8_builtins_free(struct v8_builtins *builtins);

/* The ELF address of builtin_metadata, or 0. */
uint64_t v8_builtin_names_vaddr(const struct object *object);

/* Where an isolate's copy of the first builtin lies, or 0. */
uint64_t v8_first_builtin(const struct v8_heap *heap, uint64_t isolate);

/* Fills an empty list from an isolate's table. */
int v8_builtins_read(struct v8_builtins *builtins, const struct v8_heap *heap, uint64_t isolate);

/* The builtin that holds an offset, or NULL. */
const struct v8_builtin *v8_builtin_at(struct v8_builtins *builtins, const struct v8_heap *heap,
				       int64_t offset);

enum v8_builtin_role v8_builtin_role_of(const char *name);
