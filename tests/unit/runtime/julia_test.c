/* The registry is built in our own memory, and read as a target's would be. */
#include <fcntl.h>

#include "base/fs.h"
#include "runtime/julia/registry.h"
#include "unit.h"

#define NODE_COUNT 31
#define CODE_BYTES 64

struct node {
	uint64_t colour;
	const struct node *parent, *higher, *lower;
	uint64_t address;
	const void *object;
	uint64_t size;
};

static uint64_t address_of(size_t number)
{
	return 0x10000 + number * CODE_BYTES;
}

/* A full tree, in which a node's number tells its level. */
static void plant(struct node nodes[static NODE_COUNT])
{
	static const struct {
		const char *bytes;
		uint64_t size, capacity, expanded_size;
	} object = { ELFMAG, SELFMAG, SELFMAG, 0 };

	for (size_t i = 0; i < NODE_COUNT; i++) {
		size_t step = ((i + 1) & ~i) / 2;

		nodes[i] = (struct node){ .higher = step ? &nodes[i + step] : NULL,
					  .lower = step ? &nodes[i - step] : NULL,
					  .address = address_of(i),
					  .object = &object,
					  .size = CODE_BYTES };
	}
}

/* How many nodes one read finds. It has no deadline, so it must end by itself. */
static size_t count_found(const struct node nodes[static NODE_COUNT], uint64_t claimed_count)
{
	CLEANUP(jit_index_free_at) struct jit_index *index = jit_index_new();
	AUTO_FREE void *state = xcalloc(1, registry_julia.state_bytes);
	AUTO_CLOSE int memory_fd = fs_open(O_RDONLY, "/proc/self/mem");
	uint64_t tree[] = { 0, 0, (uintptr_t)&nodes[NODE_COUNT / 2], 0, 0, claimed_count };
	const uint64_t *anchor = tree;
	size_t count = 0;

	registry_julia.read(state, (uintptr_t)&anchor,
			    &(struct registry_visit){ memory_fd, index, 0, UINT64_MAX });
	registry_julia.release(state);
	for (size_t i = 0; i < NODE_COUNT; i++)
		count += jit_index_find(index, address_of(i), 0).code != NULL;
	return count;
}

TEST(julias_tree_is_read_whole_though_its_end_leads_back_to_its_root)
{
	struct node nodes[NODE_COUNT];

	plant(nodes);
	assert_int_equal(count_found(nodes, NODE_COUNT), NODE_COUNT);
	nodes[NODE_COUNT - 1].higher = &nodes[NODE_COUNT / 2];
	assert_int_equal(count_found(nodes, 1000), NODE_COUNT);
}

TEST(reading_julias_tree_ends_whatever_loops_it_has)
{
	for (int round = 0; round < 200; round++) {
		struct node nodes[NODE_COUNT];

		plant(nodes);
		/* Nothing leads astray until the lowest quarter has been read. */
		for (int i = 0; i < 4; i++)
			nodes[NODE_COUNT / 4 + random_below(NODE_COUNT * 3 / 4)].higher =
				&nodes[random_below(NODE_COUNT)];
		assert_in_range(count_found(nodes, 1000), NODE_COUNT / 4 + 1, NODE_COUNT);
	}
}
