/* What a file asks of the dynamic linker. */
#pragma once

#include "elf/object.h"

/*
 * Each relocation and PLT entry gets a copy of its symbol's name, and a crafted file can give one
 * long name to millions of them. A table is read only until its copies take this much.
 */
#define IMPORT_NAMES_MAX_BYTES (32 * MIB)

/* A pointer in the file that the dynamic linker fills in. */
struct relocation {
	uint64_t slot_vaddr;
	char *symbol; /* NULL when an IFUNC of this file picks the value */
	uint64_t resolver_vaddr; /* that IFUNC's */
};

typedef VEC(struct relocation) relocation_vec;

/* The relocations that calls go through, sorted by slot. */
void relocations_read(const struct object *object, relocation_vec *relocations);
void relocations_free(relocation_vec *relocations);
const struct relocation *relocations_find(const relocation_vec *relocations, uint64_t slot_vaddr);

/* How many bytes of data a relocation writes; 0 for a type that data does not have. */
size_t relocation_size(uint32_t type, bool *is_relative);
