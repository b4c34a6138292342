/* What code was at which addresses, over time. Nothing in it moves or goes before it is freed. */
#pragma once

#include "jit/image.h"

struct jit_line {
	uint32_t offset, line;
	const char *file;
};

/* What is known of some code beyond its name. Either the image, or the rest. */
struct jit_details {
	struct jit_image *image;
	VEC(struct jit_line) lines; /* sorted */
	struct jit_rules rules; /* their addresses are offsets in the code */
};

struct jit_code {
	struct jit_details *details; /* may be NULL */
	char name[];
};

struct jit_spot {
	const struct jit_code *code; /* NULL if there is none */
	uint64_t offset; /* in the code; in an image, the address; 0 if it has no details */
};

struct jit_index;

struct jit_index *jit_index_new(void);
void jit_index_free(struct jit_index *index);
DEFINE_CLEANUP(struct jit_index *, jit_index_free)

/* These two give NULL once the index is full. The memory is not zeroed. */
void *jit_index_allocate(struct jit_index *index, size_t size);
struct jit_code *jit_index_new_code(struct jit_index *index, const char *name, size_t length);
/* Code for an image, of which it keeps a copy. */
struct jit_code *jit_index_new_image(struct jit_index *index, const struct jit_image *image);

/* Says that code came to an address at some time after since_ns. False if it cannot be kept. */
bool jit_index_add(struct jit_index *index, const struct jit_code *code, uint64_t start,
		   uint64_t size, uint64_t since_ns);
bool jit_index_is_empty(const struct jit_index *index);

/* Runtimes tell late, so the first code at an address also holds for the time before it. */
struct jit_spot jit_index_find(const struct jit_index *index, uint64_t address, uint64_t time_ns);
