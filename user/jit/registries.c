#include "jit/registries.h"

#include <fcntl.h>

#include "base/fs.h"
#include "base/log.h"
#include "elf/symbols.h"
#include "proc/memory.h"
#include "runtime/runtime.h"

#define VISIT_MAX_NS (3 * NS_PER_MS)
#define REGISTRIES_MAX_COUNT 16

struct anchor {
	const struct registry_type *type;
	uint64_t elf_vaddr;
};

static const struct registry_type *private_registry_in(struct object *object)
{
	const runtime_file_vec *files = runtime_files_of(object);

	vec_each(files, file)
		if (file->registry)
			return file->registry;
	return NULL;
}

static void *anchor_load(struct object *object)
{
	struct anchor anchor = { private_registry_in(object) ?: &registry_gdb, 0 };

	if (!object->is_native ||
	    !object_scan_for_symbol(object, anchor.type->symbol, &anchor.elf_vaddr))
		return NULL;
	return memcpy(xrealloc(NULL, sizeof(anchor)), &anchor, sizeof(anchor));
}

void registries_free(struct registries *registries)
{
	vec_each(&registries->all, registry) {
		registry->type->release(registry->state);
		free(registry->state);
	}
	vec_free(&registries->all);
	close_at(&registries->memory_fd);
}

static void examine(struct registries *registries, const struct process *process,
		    const struct mapping *mapping)
{
	static const struct object_extension extension = { anchor_load, free, OBJECT_JIT_ANCHOR };
	const struct anchor *anchor = object_extension(mapping->object, &extension);
	uint64_t bias;

	if (!anchor || registries->all.count == REGISTRIES_MAX_COUNT ||
	    mapping_bias(mapping, &bias))
		return;
	uint64_t address = bias + anchor->elf_vaddr;

	vec_each(&registries->all, known)
		if (known->anchor == address)
			return;
	/*
	 * This descriptor belongs to the address space, so after an exec or an exit its reads fail,
	 * and never reach another program.
	 */
	if (registries->memory_fd < 0 &&
	    (registries->memory_fd = fs_open(O_RDONLY, "/proc/%d/mem", process->live_tid)) < 0)
		return;
	log_debug("reading %s of pid %d, in %s", anchor->type->symbol, process->pid,
		  mapping->object->path);
	vec_push(&registries->all,
		 { anchor->type, address, 0, xcalloc(1, anchor->type->state_bytes) });
	registries->has_private |= anchor->type != &registry_gdb;
}

/* Looks for registries in newly mapped files. Returns false if the deadline came first. */
static bool discover(struct registries *registries, const struct process *process,
		     uint64_t deadline_ns)
{
	if (registries->has_private || registries->examined_mappings == process->mappings.count)
		return true;
	vec_each(&process->mappings, mapping)
		if (mapping->object && private_registry_in(mapping->object))
			examine(registries, process, mapping);
	vec_each(&process->mappings, mapping) {
		if (!mapping->object || registries->has_private)
			continue;
		bool is_new = !mapping->object->slots[OBJECT_JIT_ANCHOR].owner;

		examine(registries, process, mapping);
		if (is_new && now_ns() > deadline_ns)
			return false;
	}
	registries->examined_mappings = process->mappings.count;
	return true;
}

bool registries_refresh(struct registries *registries, const struct process *process)
{
	if (process->died_ns)
		return false;
	bool has_more = !discover(registries, process, now_ns() + VISIT_MAX_NS);

	vec_each(&registries->all, registry) {
		uint64_t now = now_ns();
		struct registry_visit visit = { registries->memory_fd, registries->index,
						registry->current_ns, now + VISIT_MAX_NS };

		if (registries->has_private && registry->type == &registry_gdb)
			continue;
		enum registry_news news =
			registry->type->read(registry->state, registry->anchor, &visit);

		if (news != REGISTRY_SAME)
			registries->changed_ns = now;
		if (news != REGISTRY_HAS_MORE)
			registry->current_ns = now;
		has_more |= news == REGISTRY_HAS_MORE;
	}
	return has_more;
}
