/* Addresses in, names out. It may read large files, so it never runs on the collector's thread. */
#pragma once

#include "elf/object.h"
#include "jit/space.h"
#include "report/report.h"

enum place_kind {
	PLACE_FILE,
	PLACE_KERNEL,
	PLACE_JIT,
	PLACE_UNKNOWN,
};

/* Where a frame was, in terms that outlive its process. Interned by its bytes, so it has no
 * padding. */
struct place {
	uint64_t kind;
	union {
		struct object *object;
		struct jit_space *jit;
	};
	const char *name; /* of JIT code, as it was then; or of the file that we could not open */
	uint64_t address; /* an ELF address in a file; otherwise what is known of it */
	uint64_t function_vaddr;
};

/* A place keeps its object or JIT space alive between these two. */
void place_hold(const struct place *place);
void place_release(const struct place *place);

struct kernel_namer {
	void *context;
	/* "function" or "function [module]", for the caller to free; or NULL. */
	char *(*name)(void *context, uint64_t address);
};

struct symbolizer;

struct symbolizer *symbolizer_new(struct kernel_namer kernel);
void symbolizer_free(struct symbolizer *symbolizer);

/* Appends the ids of the frames at a place, innermost first. */
void symbolizer_name(struct symbolizer *symbolizer, const struct place *place,
		     struct report *report, u32_vec *frames);

/* Replaces a report by one with the JIT names that have arrived since, and notes on what has none.
 */
void symbolizer_finish(struct symbolizer *symbolizer, struct report **report);
