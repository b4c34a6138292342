#include "source/shelf.h"

#include "base/bytes.h"

/* A new generation begins when either of these is reached. */
#define GENERATION_NS (4 * NS_PER_S)
#define GENERATION_MAX_PUTS 100000

struct generation {
	struct batch *stacks;
	struct interner keys;
	byte_vec items; /* by the id of their key */
	uint64_t began_ns, puts;
};

struct shelf {
	const struct report *model;
	size_t item_bytes;
	struct generation generations[2]; /* the newer first */
};

static void generation_free(struct generation *generation)
{
	batch_free(generation->stacks);
	interner_free(&generation->keys);
	vec_free(&generation->items);
}

static void renew(struct shelf *shelf)
{
	generation_free(&shelf->generations[1]);
	shelf->generations[1] = shelf->generations[0];
	shelf->generations[0] =
		(struct generation){ .stacks = batch_new(shelf->model), .began_ns = now_ns() };
}

struct shelf *shelf_new(const struct report *model, size_t item_bytes)
{
	struct shelf *shelf = xcalloc(1, sizeof(*shelf));

	shelf->model = model;
	shelf->item_bytes = item_bytes;
	renew(shelf);
	return shelf;
}

void shelf_free(struct shelf *shelf)
{
	if (!shelf)
		return;
	generation_free(&shelf->generations[0]);
	generation_free(&shelf->generations[1]);
	free(shelf);
}

struct batch *shelf_open(struct shelf *shelf)
{
	if (shelf->generations[0].puts >= GENERATION_MAX_PUTS)
		renew(shelf);
	return shelf->generations[0].stacks;
}

void shelf_put(struct shelf *shelf, struct shelf_key key, const void *item)
{
	struct generation *generation = &shelf->generations[0];
	size_t offset = intern(&generation->keys, &key, sizeof(key)) * shelf->item_bytes;

	vec_extend(&generation->items, offset + shelf->item_bytes);
	memcpy(generation->items.items + offset, item, shelf->item_bytes);
	generation->puts++;
}

const void *shelf_find(const struct shelf *shelf, struct shelf_key key, const struct batch **stacks)
{
	for (size_t i = 0; i < ARRAY_SIZE(shelf->generations); i++) {
		const struct generation *generation = &shelf->generations[i];
		uint32_t id = intern_find(&generation->keys, &key, sizeof(key));

		*stacks = generation->stacks;
		if (id != INTERN_NONE)
			return generation->items.items + id * shelf->item_bytes;
	}
	return NULL;
}

void shelf_tick(struct shelf *shelf)
{
	if (shelf && now_ns() > shelf->generations[0].began_ns + GENERATION_NS)
		renew(shelf);
}
