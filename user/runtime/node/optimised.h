/* Reads what Maglev's and TurboFan's code says about itself. It is a part of code.c. */
#pragma once

#include "runtime/node/code.h"

/* What we use of a Code object. */
struct v8_code_header {
	uint64_t object, data, positions;
	uint32_t kind; /* V8's CodeKind */
	uint32_t size, metadata_size; /* the second follows the instructions */
};

/* Fills in the code's function, positions, calls and inlinings. */
int v8_read_optimised(const struct v8_code_query *query, const struct v8_code_header *header,
		      struct v8_code *code);
