/* Decodes V8's tables that map an offset in some code to a place in a script's source. */
#pragma once

#include "base/bytes.h"
#include "runtime/node/layout.h"

#define V8_NOT_INLINED (-1)

/* V8's SourcePosition. */
struct v8_position {
	int32_t source_offset; /* in UTF-16 code units; negative if it is not known */
	int32_t inlining; /* which inlined call it lies in, or V8_NOT_INLINED */
};

#define V8_NO_POSITION ((struct v8_position){ -1, V8_NOT_INLINED })

/* The position holds from code_offset up to the next entry's. */
struct v8_position_entry {
	int32_t code_offset;
	struct v8_position position;
};

typedef VEC(struct v8_position_entry) v8_position_vec;

struct v8_position v8_position_unpack(uint64_t bits);

/* Appends the entries of the source position table of some bytecode or optimised code. */
int v8_positions_decode(const struct v8_layout *layout, const byte_vec *table,
			v8_position_vec *entries);

/*
 * Appends the entries for baseline code, from its bytecode offset table, the bytecode that it was
 * compiled from, and that bytecode's entries. Fails if the table is not one for that bytecode.
 */
int v8_positions_of_baseline(const struct v8_layout *layout, const byte_vec *table,
			     const byte_vec *bytecode, const v8_position_vec *bytecode_entries,
			     v8_position_vec *entries);

struct v8_position v8_position_at(const v8_position_vec *entries, int64_t code_offset);
