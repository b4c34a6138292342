/* The address ranges of entries, and sorted tables in which to look an address up. */
#pragma once

#include "dwarf/entry.h"

struct range {
	uint64_t start, end;
	uint64_t owner; /* what covers the range, numbered as the table's user likes */
};

typedef VEC(struct range) range_vec;

/* Linkers give code that they drop the address 0, 1, -1 or -2. */
static inline bool is_dropped_address(uint64_t address)
{
	return address <= 1 || address >= UINT64_MAX - 1;
}

/* Ignores a range that is empty, or that belongs to code which the linker dropped. */
void ranges_add(range_vec *ranges, uint64_t start, uint64_t end, uint64_t owner);
void ranges_add_entry(range_vec *ranges, struct unit *unit, const struct entry *entry,
		      uint64_t owner);

void ranges_sort(range_vec *ranges);
/*
 * Of the ranges that cover the address, returns the one that starts last. If several start there,
 * it is the one with the lowest owner.
 */
const struct range *ranges_find(const range_vec *ranges, uint64_t address);
