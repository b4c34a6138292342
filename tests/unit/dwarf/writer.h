/* Writes a model's DWARF into an ELF file in memory, in the several ways that compilers do. */
#pragma once

#include "base/bytes.h"
#include "dwarf/model.h"

struct dialect {
	int version; /* 4 or 5 */
	int offset_size; /* 4, or 8 in 64-bit DWARF */
	/* Strings, addresses and range lists are given by index, as clang does in version 5. */
	bool is_indexed;
};

/* The sections lie together, right after the ELF header. Sets *sections_bytes to their size. */
byte_vec write_elf_with_dwarf(const struct model *model, struct dialect dialect,
			      size_t *sections_bytes);
