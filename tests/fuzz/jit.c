/* What runtimes write about the code that they generate. It comes in two parts, as a file grows. */
#include "fuzz.h"
#include "jit/jitdump.h"
#include "jit/perf_map.h"
#include "unwind/cfi.h"

/* The seeds' code lies here. */
#define FIRST_ADDRESS 0x1000
#define END_ADDRESS 0x2000

static bool look_up(const struct jit_index *index)
{
	bool is_found = false;
	struct rule rule;

	for (uint64_t address = FIRST_ADDRESS; address < END_ADDRESS; address += 0x48) {
		struct jit_spot spot = jit_index_find(index, address, address % 5);
		const struct jit_details *details = spot.code ? spot.code->details : NULL;

		is_found |= spot.code != NULL;
		require(!spot.code || strlen(spot.code->name));
		if (!details)
			continue;
		vec_each(&details->lines, line)
			fuzz_touch(line->file);
		cfi_scan_for_rule(cursor_over(details->rules.bytes, details->rules.size),
				  details->rules.vaddr, spot.offset, &rule);
	}
	jit_index_find(index, UINT64_MAX, UINT64_MAX);
	return is_found;
}

FUZZ(perf_map)
{
	CLEANUP(jit_index_free_at) struct jit_index *index = jit_index_new();
	struct perf_map map = { .index = index };
	size_t used = perf_map_feed(&map, (const char *)bytes, size / 2, 1, false);

	require(used <= size / 2);
	require(perf_map_feed(&map, (const char *)bytes + used, size - used, 3, true) ==
		size - used);
	return look_up(index) && !map.bad_lines;
}

FUZZ(jitdump)
{
	CLEANUP(jit_index_free_at) struct jit_index *index = jit_index_new();
	CLEANUP(jitdump_free) struct jitdump dump = { .index = index };
	const char *text = (const char *)bytes;
	size_t used = jitdump_feed(&dump, &(struct tail_chunk){ text, size / 2, true }, 1);

	if (used < size)
		jitdump_feed(&dump, &(struct tail_chunk){ text + used, size - used, !used }, 3);
	return look_up(index) && !dump.bad_records;
}
