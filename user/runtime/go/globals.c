#include "runtime/go/globals.h"

#include "arch/architecture.h"

#define FUNCTION_MAX_BYTES (64 * KIB)
#define REFERENCES_MAX_COUNT 1024

/* Assembly can have a wrapper of the same name, but the functions of interest are all in Go. */
static bool find_function(struct go_table *table, const char *name, struct go_function *function)
{
	for (size_t i = 0; i < go_table_count(table) && go_table_function(table, i, function); i++)
		if (streq(function->name, name))
			return true;
	return false;
}

/* Some linkers put constants into the segment of the code, so the section decides. */
static bool is_data(const struct object *object, uint64_t elf_vaddr)
{
	vec_each(&object->sections, section)
		if ((section->header.sh_flags & (SHF_ALLOC | SHF_EXECINSTR | SHF_TLS)) ==
			    SHF_ALLOC &&
		    elf_vaddr - section->header.sh_addr < section->header.sh_size)
			return true;
	return false;
}

static void add_reference(const struct object *object, uint64_t elf_vaddr, u64_vec *elf_vaddrs)
{
	if (elf_vaddr && elf_vaddrs->count < REFERENCES_MAX_COUNT && is_data(object, elf_vaddr))
		u64_vec_add(elf_vaddrs, elf_vaddr);
}

int go_function_references(struct go_table *table, const struct object *object,
			   const char *function, u64_vec *elf_vaddrs)
{
	CLEANUP(blob_free) struct blob blob = { 0 };
	struct go_function found;
	struct insn insn;

	if (!object->is_native || !find_function(table, function, &found))
		return -ENOENT;
	uint32_t size = go_function_size(table, &found);
	int error =
		object_read_vaddr(object, found.elf_vaddr, MIN(size, FUNCTION_MAX_BYTES), &blob);

	if (error)
		return error;
	struct code code = { blob.bytes, blob.size, found.elf_vaddr };

	for (uint64_t at = code.vaddr; insn_decode(&code, at, &insn) == 0; at += insn.length) {
		add_reference(object, insn.slot_vaddr, elf_vaddrs);
		/* In a position-independent file, small constants would pass for addresses. */
		if (insn.is_relative || object->elf_type == ET_EXEC)
			add_reference(object, insn.taken_vaddr, elf_vaddrs);
	}
	return 0;
}

uint64_t go_find_global(struct go_table *table, const struct object *object,
			const char *const *functions, go_global_test test, void *context)
{
	u64_vec references = { 0 };
	uint64_t found = 0;

	for (; *functions && !found; functions++) {
		references.count = 0;
		go_function_references(table, object, *functions, &references);
		for (size_t i = 0; i < references.count && !found; i++)
			if (test(context, references.items[i], &references))
				found = references.items[i];
	}
	vec_free(&references);
	return found;
}
