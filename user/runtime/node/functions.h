/* What we have learned of one process's JavaScript functions and their scripts. */
#pragma once

#include "base/hash.h"
#include "runtime/node/positions.h"
#include "runtime/node/script.h"

#define WASM_FUNCTION "[WebAssembly]"

/* One function in the source (a SharedFunctionInfo), whichever closures and tiers run it. */
struct v8_function {
	uint64_t key; /* see node_function_key() */
	char *name; /* never empty; see v8_anonymous_name() */
	const struct v8_script *script;
	int32_t start; /* its offset in the source */
	v8_position_vec positions; /* of its bytecode; empty until v8_function_read_positions() */
	UT_hash_handle hh;
};

/* A zeroed one is empty. Its functions stay where they are until it is cleared. */
struct v8_functions {
	struct v8_function *functions;
	struct known_script *scripts;
	size_t bytes; /* the memory in use, for the caller that keeps a bound */
};

void v8_functions_clear(struct v8_functions *known);

struct v8_function *v8_function_find(const struct v8_functions *known, uint64_t key);

/* The key of the function that lies at this address now, or 0 if none of a script does. */
uint64_t v8_function_key(const struct v8_heap *heap, uint64_t isolate_key, uint64_t shared);

/* The function that lies at this address now, which is read if it is new. NULL if none does. */
struct v8_function *v8_function_read(struct v8_functions *known, const struct v8_heap *heap,
				     uint64_t isolate_key, uint64_t shared);

/* The BytecodeArray that a SharedFunctionInfo or a baseline Code leads to, or 0. */
uint64_t v8_bytecode_of(const struct v8_heap *heap, uint64_t holder);

/* Fills in the function's positions, if they are missing and it still lies at shared. */
void v8_function_read_positions(struct v8_functions *known, const struct v8_heap *heap,
				uint64_t isolate_key, uint64_t shared,
				struct v8_function *function);

/* "(anonymous app.js:12:5)", with as much of the place as is known. The caller frees it. */
char *v8_anonymous_name(const char *script_name, struct v8_place place);
