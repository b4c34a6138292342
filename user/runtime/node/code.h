/* The machine code that V8 has generated in one process, and what each instruction stands for. */
#pragma once

#include "runtime/node/functions.h"

enum v8_code_kind {
	V8_CODE_BASELINE,
	V8_CODE_OPTIMISED, /* by Maglev or TurboFan */
	V8_CODE_REGEXP,
	V8_CODE_OTHER, /* a wrapper, or a copy of the interpreter's entry */
};

/* A call that the compiler has replaced with the callee's body. */
struct v8_inlining {
	struct v8_function *callee; /* NULL if it could not be read */
	struct v8_position call;
};

struct v8_code {
	uint64_t start, size; /* of its instructions */
	enum v8_code_kind kind;
	struct v8_function *function; /* NULL unless it is baseline or optimised */
	v8_position_vec positions;
	v8_position_vec calls; /* each holds for one byte, the last of a call, and outranks those */
	VEC(struct v8_inlining) inlinings;

	uint64_t fingerprint; /* of its header, which tells it from later code at the same place */
	uint64_t first_seen_ns, last_seen_ns; /* it lay here all the time between the two */
	bool lacks_callee; /* the collector was in our way, so it is worth reading again */
};

struct v8_code_entry {
	uint64_t start;
	struct v8_code *code;
};

/* A zeroed one is empty. It points into the v8_functions that it was filled with. */
struct v8_codes {
	VEC(struct v8_code_entry) entries; /* sorted, and never overlapping */
	size_t bytes; /* the memory in use, for the caller that keeps a bound */
};

/* One frame's question: what is at this address? */
struct v8_code_query {
	const struct v8_heap *heap;
	struct v8_functions *functions;
	uint64_t isolate_key;
	uint64_t address;
	/* The frame's function, if it is known, and where it was. Baseline code does not say whose
	 * it is, so it can be read only with these. */
	struct v8_function *function;
	uint64_t shared;
};

void v8_codes_clear(struct v8_codes *codes);

/* The code that lay at an address when we last looked, or NULL. It reads nothing. */
struct v8_code *v8_code_find(const struct v8_codes *codes, uint64_t address);

/*
 * The position of an instruction. For a caller's frame, the address is the last byte of its call.
 */
struct v8_position v8_code_position(const struct v8_code *code, uint64_t address);

/* Whether the code is still in its place. */
bool v8_code_check(struct v8_code *code, const struct v8_heap *heap);

/* Reads the code that lies at the address now, and forgets any that it overlaps. NULL if there is
 * none, or if it cannot be read. */
struct v8_code *v8_code_read(struct v8_codes *codes, const struct v8_code_query *query);
