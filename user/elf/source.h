/* What debug information of any kind says of an address. */
#pragma once

#include "base/vec.h"

/* A chain of inlined calls that is longer than this is taken for damaged data. */
#define INLINED_MAX_DEPTH 256

/* One function of a chain of inlined calls. Its strings are NULL if unknown. */
struct source_frame {
	const char *symbol; /* as the linker would know it, or else the plain name */
	const char *name; /* as the source has it, without its scope */
	const char *file;
	uint32_t line;
	unsigned int dwarf_language; /* the DW_AT_language of its unit, or 0 */
};

/* Innermost first; the last is the function that was called. */
typedef VEC(struct source_frame) source_frame_vec;
