/*
 * An image is an ELF object that a runtime keeps in memory to describe some generated code. Samples
 * fall into few of them, so each is parsed only when it is first needed.
 */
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
	size_t expanded_size; /* 0 unless the bytes are compressed with zlib */

	bool was_opened;
	struct object *object;
	struct jit_rules rules;
};

/*
 * Sets the image's object and rules, unless that is done. Their addresses are those of the process.
 */
void jit_image_open(struct jit_image *image);
