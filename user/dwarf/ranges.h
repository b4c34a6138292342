/* The addresses that an entry covers, and sorted tables of them. */
#pragma once

#include "dwarf/entry.h"

struct range {
	uint64_t start, end;
	uint64_t owner; /* the table's own number for what covers it */
};

typedef VEC(struct range) range_vec;

/* Leaves out what is empty, or belongs to code that the linker dropped. */
void ranges_add(range_vec *ranges, uint64_t start, uint64_t end, uint64_t owner);
void ranges_add_entry(range_vec *ranges, struct unit *unit, const struct entry *entry,
		      uint64_t owner);

void ranges_sort(range_vec *ranges);
/* Of those that cover the address, the one that starts last; of twins, the first owner's. */
const struct range *ranges_find(const range_vec *ranges, uint64_t address);
