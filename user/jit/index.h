/*
 * Which generated code was at which addresses, over time. Pointers into an index stay valid until
 * it is freed, and beyond that for as long as one of its codes is held.
 */
#pragma once

#include "jit/image.h"

struct jit_line {
	uint32_t offset, line;
	const char *file;
};

/* What is known of some code beyond its name: either an image, or lines and unwind rules. */
struct jit_details {
	struct jit_image *image;
	VEC(struct jit_line) lines; /* sorted */
	struct jit_rules rules; /* their addresses are offsets in the code */
};

struct jit_code {
	struct jit_index *index;
	struct jit_details *details; /* may be NULL */
	char name[];
};

struct jit_spot {
	const struct jit_code *code; /* NULL if there is none */
	/* Into the code; but an address if it has an image, and 0 if it has no details. */
	uint64_t offset;
};

struct jit_index;

struct jit_index *jit_index_new(void);
void jit_index_free(struct jit_index *index);
DEFINE_CLEANUP(struct jit_index *, jit_index_free)

/* Any thread may call these. code may be NULL. */
void jit_code_hold(const struct jit_code *code);
void jit_code_release(const struct jit_code *code);

/* These two give NULL once the index is full. The memory is not zeroed. */
void *jit_index_allocate(struct jit_index *index, size_t size);
struct jit_code *jit_index_new_code(struct jit_index *index, const char *name, size_t length);
/* Describes the code of an image, and keeps a copy of the image's bytes. */
struct jit_code *jit_index_new_image(struct jit_index *index, const struct jit_image *image);

/* Says that code came to an address at some time after since_ns. False if it cannot be kept. */
bool jit_index_add(struct jit_index *index, const struct jit_code *code, uint64_t start,
		   uint64_t size, uint64_t since_ns);
bool jit_index_is_empty(const struct jit_index *index);

/*
 * Runtimes announce code some time after they first run it, so the first code that is known at an
 * address also counts for the time before.
 */
struct jit_spot jit_index_find(const struct jit_index *index, uint64_t address, uint64_t time_ns);

size_t jit_index_bytes(const struct jit_index *index);

/* Whether any of those addresses can be executed. */
typedef bool (*jit_range_filter)(const void *context, uint64_t start, uint64_t end);

/*
 * Returns a new index that answers as this one does for times from horizon_ns on, and for addresses
 * that pass the filter. It lacks what had been replaced by then. The codes must have no details.
 */
struct jit_index *jit_index_copy_live(const struct jit_index *index, uint64_t horizon_ns,
				      jit_range_filter is_executable, const void *context);
