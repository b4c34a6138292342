/* A unit's line table, which is read on first use. */
#pragma once

#include "dwarf/file.h"

struct line_table;

void line_table_free(struct line_table *table);

/* The path of the file with that number, or NULL. The unit owns it. */
const char *lines_file(struct unit *unit, uint64_t number);

/* False if the table does not cover the address. */
bool lines_find(struct unit *unit, uint64_t elf_vaddr, uint32_t *file_number, uint32_t *line);
