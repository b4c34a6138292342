/*
 * The GDB JIT interface: a doubly linked list of images. Nearly all runtimes put new entries first;
 * for the others, the descriptor points at the latest. From both we walk to an entry that we know.
 */
#include "base/fs.h"
#include "base/intern.h"
#include "jit/registry.h"

#define ACTION_REGISTER 1
/*
 * An entry and its image can be freed, and others made at the same addresses. To notice that, we
 * keep a hash of this many bytes of each image.
 */
#define FINGERPRINT_BYTES (4 * KIB)
#define ENTRIES_MAX_COUNT (1 << 20)

struct descriptor {
	uint32_t version, action;
	uint64_t latest, first;
};

struct entry {
	uint64_t next, previous, image, size;
};

struct gdb_registry {
	struct interner addresses; /* of entries */
	u64_vec fingerprints; /* of the image that each of those had */
	uint64_t forward, backward; /* the next entries of the two walks */
};

static void gdb_release(void *state)
{
	struct gdb_registry *registry = state;

	interner_free(&registry->addresses);
	vec_free(&registry->fingerprints);
}

/* Hashes the end of an image, where its names and section headers are. The result is never 0. */
static uint64_t fingerprint(int memory_fd, const struct entry *entry)
{
	uint64_t words[FINGERPRINT_BYTES / 8], hash = hash_mix(entry->image, entry->size);
	size_t size = MIN(entry->size, sizeof(words));

	if (fs_read_at(memory_fd, entry->image + entry->size - size, words, size))
		size = 0;
	for (size_t i = 0; i < size / 8; i++)
		hash = hash_mix(hash, words[i]);
	return hash | 1;
}

static void add_image(const struct entry *entry, const struct registry_visit *visit)
{
	CLEANUP(object_unref_at) struct object *object = NULL;
	AUTO_FREE uint8_t *bytes = entry->size <= JIT_IMAGE_MAX_BYTES ? malloc(entry->size) : NULL;

	/* Some runtimes list a format of their own, for a plug-in of the debugger. */
	if (!bytes || fs_read_at(visit->memory_fd, entry->image, bytes, entry->size) ||
	    object_from_image(take(bytes), entry->size, "[jit]", &object) || !object->is_native)
		return;
	const struct jit_code *code = jit_index_new_image(
		visit->index, &(struct jit_image){ .bytes = object->image, .size = entry->size });

	vec_each(&object->sections, section)
		if (code && (section->header.sh_flags & SHF_EXECINSTR) && section->header.sh_addr)
			jit_index_add(visit->index, code, section->header.sh_addr,
				      section->header.sh_size, visit->since_ns);
}

/* Adds an entry's image to the index. Returns false if we have it already, or cannot read it. */
static bool visit_entry(struct gdb_registry *registry, uint64_t address, struct entry *entry,
			const struct registry_visit *visit)
{
	if (!address || registry->fingerprints.count == ENTRIES_MAX_COUNT ||
	    fs_read_at(visit->memory_fd, address, entry, sizeof(*entry)))
		return false;
	uint32_t id = intern(&registry->addresses, &address, sizeof(address));
	uint64_t now = fingerprint(visit->memory_fd, entry);

	vec_extend(&registry->fingerprints, id + 1);
	if (registry->fingerprints.items[id] == now)
		return false;
	registry->fingerprints.items[id] = now;
	add_image(entry, visit);
	return true;
}

static enum registry_news gdb_read(void *state, uint64_t anchor, const struct registry_visit *visit)
{
	struct gdb_registry *registry = state;
	enum registry_news news = REGISTRY_SAME;
	struct descriptor descriptor;
	struct entry entry;

	if (!registry->forward && !registry->backward) {
		if (fs_read_at(visit->memory_fd, anchor, &descriptor, sizeof(descriptor)) ||
		    descriptor.version != 1)
			return REGISTRY_SAME;
		registry->forward = descriptor.first;
		if (descriptor.action == ACTION_REGISTER && descriptor.latest != descriptor.first)
			registry->backward = descriptor.latest;
	}
	while (registry->forward || registry->backward) {
		uint64_t *address = registry->forward ? &registry->forward : &registry->backward;

		if (news && now_ns() > visit->deadline_ns)
			return REGISTRY_HAS_MORE;
		if (visit_entry(registry, *address, &entry, visit)) {
			*address = registry->forward ? entry.next : entry.previous;
			news = REGISTRY_CHANGED;
		} else {
			*address = 0;
		}
	}
	return news;
}

const struct registry_type registry_gdb = {
	.symbol = "__jit_debug_descriptor",
	.state_bytes = sizeof(struct gdb_registry),
	.read = gdb_read,
	.release = gdb_release,
};
