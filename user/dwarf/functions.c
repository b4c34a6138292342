#include "dwarf/functions.h"

#include <dwarf.h>

#include "dwarf/ranges.h"
#include "elf/source.h"

#define NO_CALLER UINT32_MAX

struct call {
	uint64_t offset;
	uint32_t caller;
	int depth;
};

/* A function. Its inlined calls are read when a lookup first falls into it. */
struct function {
	uint64_t offset;
	VEC(struct call) calls; /* the first is the function itself */
	range_vec ranges; /* of the calls, each after its caller's */
};

struct function_index {
	VEC(struct function) functions;
	range_vec ranges;
};

void function_index_free(struct function_index *index)
{
	if (!index)
		return;
	vec_each(&index->functions, function) {
		vec_free(&function->calls);
		vec_free(&function->ranges);
	}
	vec_free(&index->functions);
	vec_free(&index->ranges);
	free(index);
}

/* Every entry is visited, because a function can be nested in another function or in a type. */
static struct function_index *index_unit(struct unit *unit)
{
	struct function_index *index = xcalloc(1, sizeof(*index));
	struct entry_walk walk = entry_walk_from(unit, unit->root_offset, unit->end);
	struct entry entry;

	while (entry_walk_next(&walk, false, &entry)) {
		size_t known = index->ranges.count;

		ranges_add_entry(&index->ranges, unit, &entry, index->functions.count);
		if (index->ranges.count > known)
			vec_push(&index->functions, { .offset = entry.offset });
	}
	ranges_sort(&index->ranges);
	return index;
}

static void index_calls(struct unit *unit, struct function *function)
{
	struct entry_walk walk = entry_walk_from(unit, function->offset, unit->end);
	uint32_t caller = 0;
	struct entry entry;

	vec_push(&function->calls, { function->offset, NO_CALLER, -1 });
	while (entry_walk_next(&walk, true, &entry)) {
		while (function->calls.items[caller].depth >= entry.shared_depth)
			caller = function->calls.items[caller].caller;
		if (entry.tag != DW_TAG_inlined_subroutine)
			continue;
		vec_push(&function->calls, { entry.offset, caller, entry.depth });
		caller = function->calls.count - 1;
		ranges_add_entry(&function->ranges, unit, &entry, caller);
	}
}

void functions_at(struct unit *unit, uint64_t elf_vaddr, u64_vec *offsets)
{
	unit->functions = unit->functions ?: index_unit(unit);
	const struct range *found = ranges_find(&unit->functions->ranges, elf_vaddr);
	uint32_t call = 0;

	if (!found)
		return;
	struct function *function = &unit->functions->functions.items[found->owner];

	if (!function->calls.count)
		index_calls(unit, function);
	vec_each(&function->ranges, range)
		if (elf_vaddr - range->start < range->end - range->start)
			call = range->owner;
	for (; call != NO_CALLER; call = function->calls.items[call].caller)
		if (!call || offsets->count < INLINED_MAX_DEPTH)
			vec_push(offsets, function->calls.items[call].offset);
}
