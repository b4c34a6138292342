/* Finds the function that covers an address, and the calls that were inlined into it there. */
#pragma once

#include "dwarf/file.h"

struct function_index;

void function_index_free(struct function_index *index);

/* Appends the offsets of their entries, innermost first. The unit is indexed on first use. */
void functions_at(struct unit *unit, uint64_t elf_vaddr, u64_vec *offsets);
