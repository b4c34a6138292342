/* An ELF object that a runtime keeps in memory to describe its code. Few are ever looked into. */
#pragma once

#include "elf/object.h"

#define JIT_IMAGE_MAX_BYTES (64 * MIB)

/* The bytes of an .eh_frame, and their address. */
struct jit_rules {
	const uint8_t *bytes;
	size_t size;
	uint64_t vaddr;
};

struct jit_image {
	const uint8_t *bytes;
	size_t size;
	size_t expanded_size; /* 0 unless zlib packed them */

	bool was_opened;
	struct object *object;
	struct jit_rules rules;
};

/* Sets the last two, on first use. All addresses in them are those of the process. */
void jit_image_open(struct jit_image *image);
