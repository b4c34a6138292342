/*
 * Entries arrive in any order and may overlap, and none may be dropped while samples from its time
 * can still come. So each is chained into a hash by its size class and start: insertion is
 * constant, and a lookup visits two buckets for each class in use.
 */
#include "jit/index.h"

#include <stdatomic.h>

#include "base/intern.h"

#define ENTRIES_MAX_COUNT (8 << 20)
#define STORED_MAX_BYTES (1024 * MIB)
#define NAME_MAX_BYTES 4096
#define BLOCK_BYTES (64 * KIB)
#define CHAIN_MAX_STEPS 65536

struct entry {
	uint64_t start, since_ns;
	const struct jit_code *code;
	uint32_t size;
	uint32_t older; /* the next entry in this bucket, counted from 1; 0 ends the chain */
};

struct jit_index {
	atomic_int holds; /* of its codes */
	VEC(struct entry) entries;
	uint32_t *buckets; /* the newest entry of each, counted from 1 */
	size_t bucket_count;
	uint32_t classes; /* a bit for each size class that has entries */
	string_vec blocks;
	char *unused;
	size_t unused_bytes, stored_bytes;
	VEC(struct jit_image *) images;
};

struct jit_index *jit_index_new(void)
{
	return xcalloc(1, sizeof(struct jit_index));
}

void jit_index_free(struct jit_index *index)
{
	/* The owner's own hold is not counted. */
	if (!index || index->holds--)
		return;
	vec_each(&index->images, image)
		object_unref((*image)->object);
	vec_free(&index->images);
	vec_free(&index->entries);
	string_vec_free(&index->blocks);
	free(index->buckets);
	free(index);
}

void jit_code_hold(const struct jit_code *code)
{
	if (code)
		code->index->holds++;
}

void jit_code_release(const struct jit_code *code)
{
	if (code)
		jit_index_free(code->index);
}

size_t jit_index_bytes(const struct jit_index *index)
{
	return index->stored_bytes + index->entries.count * sizeof(struct entry);
}

void *jit_index_allocate(struct jit_index *index, size_t size)
{
	size = (size + 7) & ~7ULL;
	if (size > index->unused_bytes) {
		size_t block_bytes = MAX(size, BLOCK_BYTES);
		char *block = index->stored_bytes + block_bytes <= STORED_MAX_BYTES ?
				      malloc(block_bytes) :
				      NULL;

		if (!block)
			return NULL;
		vec_push(&index->blocks, block);
		index->stored_bytes += block_bytes;
		index->unused = block;
		index->unused_bytes = block_bytes;
	}
	index->unused += size;
	index->unused_bytes -= size;
	return index->unused - size;
}

struct jit_code *jit_index_new_code(struct jit_index *index, const char *name, size_t length)
{
	length = MIN(length, NAME_MAX_BYTES);
	struct jit_code *code = jit_index_allocate(index, sizeof(*code) + length + 1);

	if (code) {
		code->index = index;
		code->details = NULL;
		*(char *)mempcpy(code->name, name, length) = '\0';
	}
	return code;
}

struct jit_code *jit_index_new_image(struct jit_index *index, const struct jit_image *image)
{
	struct jit_code *code = jit_index_new_code(index, "", 0);
	struct {
		struct jit_details details;
		struct jit_image image;
		uint8_t bytes[];
	} *copy = jit_index_allocate(index, sizeof(*copy) + image->size);

	if (!code || !copy)
		return NULL;
	copy->image = *image;
	copy->image.bytes = memcpy(copy->bytes, image->bytes, image->size);
	copy->details = (struct jit_details){ .image = &copy->image };
	code->details = &copy->details;
	vec_push(&index->images, &copy->image);
	return code;
}

bool jit_index_is_empty(const struct jit_index *index)
{
	return !index->entries.count;
}

static unsigned int class_shift(unsigned int size_class)
{
	return 6 + 2 * size_class;
}

static uint32_t *bucket(const struct jit_index *index, unsigned int size_class, uint64_t cell)
{
	/*
	 * Runtimes write code in order of address, so we keep neighbours in nearby buckets, for the
	 * cache's sake.
	 */
	return &index->buckets[(hash_mix(cell >> 8, size_class) + cell) &
			       (index->bucket_count - 1)];
}

static void link_entry(struct jit_index *index, size_t number)
{
	struct entry *entry = &index->entries.items[number];
	unsigned int size_class = 0;

	while (entry->size > 1ULL << class_shift(size_class))
		size_class++;
	uint32_t *newest = bucket(index, size_class, entry->start >> class_shift(size_class));

	index->classes |= 1U << size_class;
	entry->older = *newest;
	*newest = number + 1;
}

bool jit_index_add(struct jit_index *index, const struct jit_code *code, uint64_t start,
		   uint64_t size, uint64_t since_ns)
{
	if (!size || size > UINT32_MAX || index->entries.count >= ENTRIES_MAX_COUNT)
		return !size;
	if (index->entries.count >= index->bucket_count) {
		index->bucket_count = MAX(index->bucket_count * 4, 1024);
		free(index->buckets);
		index->buckets = xcalloc(index->bucket_count, sizeof(*index->buckets));
		for (size_t i = 0; i < index->entries.count; i++)
			link_entry(index, i);
	}
	vec_push(&index->entries, { start, since_ns, code, size, 0 });
	link_entry(index, index->entries.count - 1);
	return true;
}

struct search {
	uint64_t address, time_ns;
	const struct entry *current; /* the newest entry that existed at the time in question */
	const struct entry *upcoming; /* the oldest entry that came later */
};

static void search_chain(const struct jit_index *index, uint32_t next, struct search *search)
{
	for (int steps = 0; next && steps < CHAIN_MAX_STEPS; steps++) {
		const struct entry *entry = &index->entries.items[next - 1];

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

struct jit_spot jit_index_find(const struct jit_index *index, uint64_t address, uint64_t time_ns)
{
	struct search search = { .address = address, .time_ns = time_ns };

	for (unsigned int size_class = 0; index->classes >> size_class; size_class++) {
		uint64_t cell = address >> class_shift(size_class);

		if (index->classes >> size_class & 1) {
			search_chain(index, *bucket(index, size_class, cell), &search);
			search_chain(index, *bucket(index, size_class, cell - 1), &search);
		}
	}
	const struct entry *found = search.current ?: search.upcoming;

	if (!found || !found->code->details)
		return (struct jit_spot){ found ? found->code : NULL, 0 };
	return (struct jit_spot){ found->code,
				  address - (found->code->details->image ? 0 : found->start) };
}

static uint64_t end_of(const struct entry *entry)
{
	return entry->start + MIN(entry->size, UINT64_MAX - entry->start);
}

/* Returns the first stretch from that one on which no entry has claimed. */
static size_t first_unclaimed(u32_vec *next, size_t stretch)
{
	while (next->items[stretch] != stretch)
		stretch = next->items[stretch] = next->items[next->items[stretch]];
	return stretch;
}

struct edge {
	uint64_t address;
};

/*
 * The entries' starts and ends cut the address space into stretches. From the newest on, each entry
 * claims those of its stretches that are still unclaimed, and is replaced if there are none.
 */
static void mark_visible(const struct jit_index *index, const u32_vec *numbers, bool *is_kept)
{
	VEC(struct edge) edges = { 0 };
	CLEANUP(u32_vec_free) u32_vec next = { 0 };

	vec_each(numbers, number) {
		vec_push(&edges, { index->entries.items[*number].start });
		vec_push(&edges, { end_of(&index->entries.items[*number]) });
	}
	vec_sort(&edges, compare_u64);
	for (size_t i = 0; i <= edges.count; i++)
		vec_push(&next, i);
	for (size_t i = numbers->count; i--;) {
		const struct entry *entry = &index->entries.items[numbers->items[i]];
		size_t end = vec_rank(&edges, address, end_of(entry));

		/* Stretch N lies between the edges N - 1 and N, and is empty if those are equal. */
		for (size_t stretch = vec_rank(&edges, address, entry->start);
		     (stretch = first_unclaimed(&next, stretch)) < end; stretch++) {
			is_kept[numbers->items[i]] |=
				edges.items[stretch - 1].address < edges.items[stretch].address;
			next.items[stretch] = stretch + 1;
		}
	}
	vec_free(&edges);
}

struct jit_index *jit_index_copy_live(const struct jit_index *index, uint64_t horizon_ns,
				      jit_range_filter is_executable, const void *context)
{
	AUTO_FREE bool *is_kept = xcalloc(index->entries.count + 1, sizeof(*is_kept));
	CLEANUP(u32_vec_free) u32_vec settled = { 0 };
	struct jit_index *copy = jit_index_new();

	for (size_t i = 0; i < index->entries.count; i++) {
		const struct entry *entry = &index->entries.items[i];

		is_kept[i] = entry->since_ns > horizon_ns;
		if (!is_kept[i] && is_executable(context, entry->start, end_of(entry)))
			vec_push(&settled, i);
	}
	mark_visible(index, &settled, is_kept);
	vec_each(&index->entries, entry) {
		if (!is_kept[entry - index->entries.items])
			continue;
		const char *name = entry->code->name;
		const struct jit_code *code = jit_index_new_code(copy, name, strlen(name));

		if (code)
			jit_index_add(copy, code, entry->start, entry->size, entry->since_ns);
	}
	return copy;
}
