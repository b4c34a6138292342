/*
 * Lines arrive in any order and may overlap, and none may be dropped while samples from its time
 * can still come. So each is chained into a hash by its size class and start: insertion is
 * constant, and a lookup visits two buckets for each class in use.
 */
#include "jit/perf_map.h"

#include "base/intern.h"

#define ENTRIES_MAX_COUNT (8 << 20)
#define NAMES_MAX_BYTES (1024 * MIB)
#define NAME_MAX_BYTES 4096
#define NAME_BLOCK_BYTES (64 * KIB)
#define CHAIN_MAX_STEPS 65536
#define SIZE_CLASSES 15

struct entry {
	uint64_t start, since_ns;
	const char *name;
	uint32_t size;
	uint32_t older; /* index + 1 of the next in this bucket */
};

struct perf_map {
	VEC(struct entry) entries;
	uint32_t *buckets; /* index + 1 of the newest */
	size_t bucket_count;
	uint32_t classes; /* a bit for each in use */
	string_vec name_blocks;
	size_t name_block_used;
	uint64_t bad_lines;
};

struct perf_map *perf_map_new(void)
{
	return xcalloc(1, sizeof(struct perf_map));
}

void perf_map_free(struct perf_map *map)
{
	if (!map)
		return;
	vec_free(&map->entries);
	string_vec_free(&map->name_blocks);
	free(map->buckets);
	free(map);
}

uint64_t perf_map_bad_lines(const struct perf_map *map)
{
	return map->bad_lines;
}

static unsigned int class_shift(unsigned int class)
{
	return 6 + 2 * class;
}

static uint32_t *bucket(const struct perf_map *map, unsigned int class, uint64_t cell)
{
	/* Neighbours in memory stay neighbours in the table, for runtimes write them in order. */
	return &map->buckets[(hash_mix(cell >> 8, class) + cell) & (map->bucket_count - 1)];
}

static void link_entry(struct perf_map *map, size_t index)
{
	struct entry *entry = &map->entries.items[index];
	unsigned int class = 0;

	while (entry->size > 1ULL << class_shift(class))
		class ++;
	uint32_t *newest = bucket(map, class, entry->start >> class_shift(class));

	map->classes |= 1U << class;
	entry->older = *newest;
	*newest = index + 1;
}

static const char *store_name(struct perf_map *map, const char *name, size_t length)
{
	length = MIN(length, NAME_MAX_BYTES);
	if (!map->name_blocks.count || map->name_block_used + length >= NAME_BLOCK_BYTES) {
		vec_push(&map->name_blocks, xrealloc(NULL, NAME_BLOCK_BYTES));
		map->name_block_used = 0;
	}
	char *copy = *vec_last(&map->name_blocks) + map->name_block_used;

	*(char *)mempcpy(copy, name, length) = '\0';
	map->name_block_used += length + 1;
	return copy;
}

static void add_entry(struct perf_map *map, struct entry entry)
{
	if (map->entries.count >= map->bucket_count) {
		map->bucket_count = MAX(map->bucket_count * 4, 1024);
		free(map->buckets);
		map->buckets = xcalloc(map->bucket_count, sizeof(*map->buckets));
		for (size_t i = 0; i < map->entries.count; i++)
			link_entry(map, i);
	}
	vec_push(&map->entries, entry);
	link_entry(map, map->entries.count - 1);
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\r';
}

static const char *skip_blanks(const char *at, const char *end)
{
	while (at < end && is_blank(*at))
		at++;
	return at;
}

/* Reads a number and the blanks that must follow it. NULL if there is none. */
static const char *parse_hex(const char *at, const char *end, uint64_t *value)
{
	if (end - at > 2 && at[0] == '0' && (at[1] | 0x20) == 'x')
		at += 2;
	const char *first = at;

	for (*value = 0; at < end && !is_blank(*at); at++) {
		unsigned int digit = (uint8_t)*at - '0', letter = ((uint8_t)*at | 0x20) - 'a';

		if ((digit > 9 && letter > 5) || *value >> 60)
			return NULL;
		*value = *value << 4 | (digit <= 9 ? digit : letter + 10);
	}
	return at == first || at == end ? NULL : skip_blanks(at, end);
}

static void parse_line(struct perf_map *map, const char *at, const char *end, uint64_t since_ns)
{
	uint64_t start = 0, size = 0;

	if (end - at >= 3 && !memcmp(at, "\xef\xbb\xbf", 3))
		at += 3;
	at = skip_blanks(at, end);
	while (end > at && is_blank(end[-1]))
		end--;
	if (at == end)
		return;
	at = parse_hex(at, end, &start);
	at = at ? parse_hex(at, end, &size) : NULL;
	if (!at || !*at || size > UINT32_MAX || map->entries.count >= ENTRIES_MAX_COUNT ||
	    map->name_blocks.count >= NAMES_MAX_BYTES / NAME_BLOCK_BYTES)
		map->bad_lines++;
	else if (size)
		add_entry(map, (struct entry){ start, since_ns, store_name(map, at, end - at), size,
					       0 });
}

size_t perf_map_feed(struct perf_map *map, const char *text, size_t size, uint64_t since_ns)
{
	const char *at = text;

	for (const char *end; (end = memchr(at, '\n', text + size - at)); at = end + 1)
		parse_line(map, at, end, since_ns);
	return at - text;
}

struct search {
	uint64_t address, time_ns;
	const struct entry *current; /* the newest that was written by then */
	const struct entry *upcoming; /* the oldest that was not */
};

static void search_chain(const struct perf_map *map, uint32_t next, struct search *search)
{
	for (int steps = 0; next && steps < CHAIN_MAX_STEPS; steps++) {
		const struct entry *entry = &map->entries.items[next - 1];

		if (search->current && entry < search->current)
			return;
		next = entry->older;
		if (search->address - entry->start >= entry->size)
			continue;
		if (entry->since_ns <= search->time_ns)
			search->current = entry;
		else if (!search->upcoming || entry < search->upcoming)
			search->upcoming = entry;
	}
}

const char *perf_map_find(const struct perf_map *map, uint64_t address, uint64_t time_ns)
{
	struct search search = { .address = address, .time_ns = time_ns };

	for (unsigned int class = 0; class < SIZE_CLASSES; class ++) {
		uint64_t cell = address >> class_shift(class);

		if (map->classes >> class & 1) {
			search_chain(map, *bucket(map, class, cell), &search);
			search_chain(map, *bucket(map, class, cell - 1), &search);
		}
	}
	const struct entry *found = search.current ?: search.upcoming;

	return found ? found->name : NULL;
}
