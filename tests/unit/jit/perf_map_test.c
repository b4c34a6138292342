#include "jit/perf_map.h"
#include "unit.h"

static const char *name_at(const struct perf_map *map, uint64_t address, uint64_t time_ns)
{
	const struct jit_code *code = jit_index_find(map->index, address, time_ns).code;

	return code ? code->name : NULL;
}

TEST(perf_map_agrees_with_a_plain_list)
{
	CLEANUP(jit_index_free_at) struct jit_index *index = jit_index_new();
	struct perf_map *map = &(struct perf_map){ index, 0 };
	struct {
		uint64_t start, size;
	} lines[3000];
	char text[64];

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
		lines[i].start = random_below(1 << 22);
		lines[i].size = 1 + random_below(1 << random_below(15));
		size_t size = snprintf(text, sizeof(text), "%lx %lx %zu\n", lines[i].start,
				       lines[i].size, i);

		assert_int_equal(perf_map_feed(map, text, size - 1, i, false), 0);
		assert_int_equal(perf_map_feed(map, text, size, i, false), size);
	}
	for (int i = 0; i < 5000; i++) {
		uint64_t address = random_below(1 << 22), time = random_below(ARRAY_SIZE(lines));
		const char *name = name_at(map, address, time);
		long expected = -1;

		for (size_t line = 0; line < ARRAY_SIZE(lines); line++)
			if (address - lines[line].start < lines[line].size &&
			    (line <= time || expected < 0))
				expected = (long)line;
		assert_int_equal(name ? strtol(name, NULL, 10) : -1, expected);
	}
}

TEST(damaged_perf_map_keeps_its_other_lines)
{
	for (int i = 0; i < 5000; i++) {
		CLEANUP(jit_index_free_at) struct jit_index *index = jit_index_new();
		struct perf_map *map = &(struct perf_map){ index, 0 };
		char text[] =
			"ffffffffffffff00 ffffffff edge\n0x10 0x20 b\n\n7f0000001000 40 kept\n";

		random_damage((uint8_t *)text, strstr(text, "\n7f") - text);
		assert_int_equal(perf_map_feed(map, text, sizeof(text) - 1, 0, false),
				 sizeof(text) - 1);
		assert_string_equal(name_at(map, 0x7f000000103f, 0), "kept");
	}
}

TEST(perf_map_with_bare_carriage_returns)
{
	CLEANUP(jit_index_free_at) struct jit_index *index = jit_index_new();
	struct perf_map *map = &(struct perf_map){ index, 0 };
	const char text[] = "10 8 first\r20 8 second\r";

	assert_int_equal(perf_map_feed(map, text, sizeof(text) - 1, 0, false), sizeof(text) - 1);
	assert_string_equal(name_at(map, 0x10, 0), "first");
	assert_string_equal(name_at(map, 0x20, 0), "second");
}

#define CODE_BYTES 4096

static bool is_low(const void *context, uint64_t start, uint64_t end)
{
	return start < CODE_BYTES;
}

TEST(index_forgets_only_what_no_later_sample_can_need)
{
	CLEANUP(jit_index_free_at) struct jit_index *whole = jit_index_new();
	struct perf_map all = { whole, 0 }, live = { jit_index_new(), 0 };
	const struct jit_code *held = NULL;
	char text[64];

	for (uint64_t time = 1; time <= 20000; time++) {
		/* Every other line is outside the code, at an address that never comes again. */
		size_t size = snprintf(text, sizeof(text), "%lx %lx %lu\n",
				       time % 2 ? random_below(CODE_BYTES) : time * CODE_BYTES,
				       1 + random_below(1 << random_below(9)), time);

		perf_map_feed(&all, text, size, time, false);
		perf_map_feed(&live, text, size, time, false);
		if (time == 2)
			jit_code_hold(held = jit_index_find(live.index, 2 * CODE_BYTES, 2).code);
		if (time % 1000)
			continue;
		CLEANUP(jit_index_free_at) struct jit_index *old = live.index;

		live.index = jit_index_copy_live(old, time - 100, is_low, NULL);
		assert_true(jit_index_bytes(live.index) < 80 * KIB);
		for (uint64_t address = 0; address < CODE_BYTES; address++) {
			uint64_t when = time - random_below(101);

			assert_string_equal(name_at(&live, address, when) ?: "",
					    name_at(&all, address, when) ?: "");
		}
	}
	require(held);
	assert_string_equal(held->name, "2");
	jit_code_release(held);
	jit_index_free(live.index);
}
