/* Decodes what V8 keeps about each call in Maglev's code, so that it can deoptimise there. */
#pragma once

#include "base/bytes.h"
#include "base/cursor.h"
#include "runtime/node/layout.h"

/* A call at which the code can be deoptimised. Both offsets are in its instructions. */
struct v8_safepoint {
	uint32_t return_offset;
	uint32_t exit_offset; /* where the call returns to instead, once the code is discarded */
	uint32_t exit_index; /* among the exits in its deoptimisation data */
};

typedef VEC(struct v8_safepoint) v8_safepoint_vec;

/* Appends the entries of a MaglevSafepointTable, which more bytes may follow. */
int v8_safepoints_decode(struct cursor table, v8_safepoint_vec *safepoints);

/* One of the interpreter's frames that an optimised frame stands for. */
struct v8_translated_frame {
	uint32_t literal; /* the index of its function among the code's literals */
	int32_t bytecode_offset;
};

typedef VEC(struct v8_translated_frame) v8_translated_vec;

/* Appends the frames of the translation that starts at an offset, from the outermost. */
int v8_translation_decode(const struct v8_layout *layout, const byte_vec *translations,
			  uint32_t start, v8_translated_vec *frames);
