/*
 * Julia keeps the object of all code that it has compiled, for its own backtraces, in a std::map
 * by descending address. That layout is private, and this is the one of 1.12 with libstdc++.
 *
 * Code is never freed, so the map's size tells whether we have it all. New code mostly follows
 * other new code, so we look there first, and seldom need to read the whole tree again.
 */
#include "runtime/julia/registry.h"

#include "base/fs.h"
#include "base/intern.h"

#define TREE_MAX_DEPTH 64
#define NODES_MAX_COUNT (4 << 20)
#define FRONTIER_COUNT 8
#define FRONTIER_BYTES MIB
/* After a sweep that still left some missing, the next waits this many times as long as it took. */
#define REST_FACTOR 20

struct tree {
	uint64_t comparator, colour, root, leftmost, rightmost, count;
};

struct node {
	uint64_t colour, parent, higher, lower;
	uint64_t address, object, size;
};

/* A vector of bytes. Julia expands them in place when it needs them itself. */
struct stored_object {
	uint64_t bytes, size, capacity, expanded_size;
};

struct julia_registry {
	struct interner known; /* addresses of code */
	uint64_t frontiers[FRONTIER_COUNT];
	size_t next_frontier;
	bool is_sweeping;
	uint64_t swept_to, sweep_began_ns, next_sweep_ns;
};

static void julia_release(void *state)
{
	interner_free(&((struct julia_registry *)state)->known);
}

static bool add_object(const struct node *node, const struct registry_visit *visit)
{
	struct stored_object stored, again;

	if (fs_read_at(visit->memory_fd, node->object, &stored, sizeof(stored)) ||
	    stored.size < SELFMAG || stored.size > stored.capacity ||
	    MAX(stored.size, stored.expanded_size) > JIT_IMAGE_MAX_BYTES)
		return false;
	AUTO_FREE uint8_t *bytes = malloc(stored.size);

	if (!bytes || fs_read_at(visit->memory_fd, stored.bytes, bytes, stored.size) ||
	    fs_read_at(visit->memory_fd, node->object, &again, sizeof(again)) ||
	    memcmp(&stored, &again, sizeof(stored)) != 0)
		return false;
	bool is_elf = !memcmp(bytes, ELFMAG, SELFMAG),
	     is_zlib = bytes[0] == 0x78 && stored.expanded_size;
	const struct jit_code *code =
		is_elf || is_zlib ?
			jit_index_new_image(
				visit->index,
				&(struct jit_image){ bytes, stored.size,
						     .expanded_size =
							     is_elf ? 0 : stored.expanded_size }) :
			NULL;

	return code && jit_index_add(visit->index, code, node->address, node->size, 0);
}

static void move_frontier(struct julia_registry *registry, uint64_t address)
{
	for (size_t i = 0; i < FRONTIER_COUNT; i++) {
		if (address - registry->frontiers[i] < FRONTIER_BYTES) {
			registry->frontiers[i] = address;
			return;
		}
	}
	registry->frontiers[registry->next_frontier++ % FRONTIER_COUNT] = address;
}

/* Visits the code above *after and up to last, in order. False if the deadline came first. */
static bool walk(struct julia_registry *registry, const struct tree *tree, uint64_t *after,
		 uint64_t last, const struct registry_visit *visit)
{
	struct node path[TREE_MAX_DEPTH], node;
	uint64_t next = tree->root;
	size_t depth = 0;

	while (intern_count(&registry->known) < tree->count) {
		/* A tree that is being rebalanced can have a cycle. */
		for (int steps = 0; next && steps < TREE_MAX_DEPTH && depth < TREE_MAX_DEPTH &&
				    !fs_read_at(visit->memory_fd, next, &node, sizeof(node));
		     steps++) {
			if (node.address > *after)
				path[depth++] = node;
			next = node.address > *after ? node.lower : node.higher;
		}
		if (!depth || path[depth - 1].address > last || path[depth - 1].address <= *after)
			break;
		node = path[--depth];
		next = node.higher;
		*after = node.address;
		if (intern_find(&registry->known, after, sizeof(*after)) == INTERN_NONE &&
		    add_object(&node, visit)) {
			intern(&registry->known, after, sizeof(*after));
			move_frontier(registry, *after);
		}
		if (now_ns() > visit->deadline_ns)
			return false;
	}
	return true;
}

static enum registry_news julia_read(void *state, uint64_t anchor,
				     const struct registry_visit *visit)
{
	struct julia_registry *registry = state;
	size_t known = intern_count(&registry->known);
	uint64_t address;
	struct tree tree;

	if (fs_read_at(visit->memory_fd, anchor, &address, sizeof(address)) ||
	    fs_read_at(visit->memory_fd, address, &tree, sizeof(tree)) || tree.count <= known ||
	    tree.count > NODES_MAX_COUNT)
		return REGISTRY_SAME;
	for (size_t i = 0; i < FRONTIER_COUNT && !registry->is_sweeping; i++) {
		uint64_t after = registry->frontiers[i];

		if (after && !walk(registry, &tree, &after, after + FRONTIER_BYTES, visit) &&
		    intern_count(&registry->known) > known)
			return REGISTRY_HAS_MORE;
	}
	if (!registry->is_sweeping && intern_count(&registry->known) < tree.count &&
	    now_ns() >= registry->next_sweep_ns) {
		registry->is_sweeping = true;
		registry->swept_to = 0;
		registry->sweep_began_ns = now_ns();
	}
	if (registry->is_sweeping) {
		if (!walk(registry, &tree, &registry->swept_to, UINT64_MAX, visit) &&
		    intern_count(&registry->known) < tree.count)
			return REGISTRY_HAS_MORE;
		registry->is_sweeping = false;
		if (intern_count(&registry->known) < tree.count)
			registry->next_sweep_ns =
				now_ns() + REST_FACTOR * (now_ns() - registry->sweep_began_ns);
	}
	return intern_count(&registry->known) > known ? REGISTRY_CHANGED : REGISTRY_SAME;
}

const struct registry_type registry_julia = {
	.symbol = "_ZL13DebugRegistry",
	.state_bytes = sizeof(struct julia_registry),
	.read = julia_read,
	.release = julia_release,
};
