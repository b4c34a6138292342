/* A script's name, and the lines of its source. */
#pragma once

#include "runtime/node/heap.h"

struct v8_script {
	char *name; /* a path, a URL or a name such as node:fs; "" for code given to eval() */
	u32_vec line_starts; /* offsets in the source; empty if that could not be read */
	int32_t line_offset, column_offset; /* of the source in its file, as vm.Script allows */
	bool is_wasm;
};

/* Both count from 1, and are 0 if they are not known. */
struct v8_place {
	uint32_t line, column;
};

/* Reads a Script. -EAGAIN means that the collector moved its source meanwhile. */
int v8_script_read(const struct v8_heap *heap, uint64_t object, struct v8_script *script);
void v8_script_free(struct v8_script *script);

struct v8_place v8_script_place(const struct v8_script *script, int32_t source_offset);

/* Turns a file: URL, which names every ES module, into its path. Other names stay as they are. */
void v8_script_name_tidy(char *name);
