#include "elf/dynamic.h"

#include "arch/architecture.h"
#include "base/cursor.h"

#define SYMBOL_NAME_MAX_BYTES 4096

static const struct section *linked(const struct object *object, const struct section *section)
{
	if (!section || section->header.sh_link >= object->sections.count)
		return NULL;
	return &object->sections.items[section->header.sh_link];
}

static char *symbol_name(const struct blob *symbols, const struct blob *strings, uint64_t index)
{
	struct cursor entry = cursor_over(symbols->bytes, symbols->size);
	struct cursor name = cursor_over(strings->bytes, strings->size);
	Elf64_Sym symbol;

	cursor_seek(&entry, index * sizeof(symbol));
	cursor_copy(&entry, &symbol, sizeof(symbol));
	cursor_seek(&name, symbol.st_name);
	return xstrndup(cursor_string(&name), SYMBOL_NAME_MAX_BYTES);
}

static void read_table(const struct object *object, const struct section *table,
		       relocation_vec *relocations)
{
	CLEANUP(blob_free) struct blob entries = { 0 }, symbols = { 0 }, strings = { 0 };
	size_t name_bytes = 0;

	if (object_read_section(object, table, &entries))
		return;
	/* A static program has IFUNC relocations but no symbols for them. */
	object_read_section(object, linked(object, table), &symbols);
	object_read_section(object, linked(object, linked(object, table)), &strings);
	for (struct cursor cursor = cursor_over(entries.bytes, entries.size);
	     cursor_left(&cursor) && name_bytes < IMPORT_NAMES_MAX_BYTES;) {
		Elf64_Rela entry;

		cursor_copy(&cursor, &entry, sizeof(entry));
		enum relocation_kind kind = arch.relocation_type(ELF64_R_TYPE(entry.r_info)).kind;

		if (kind == RELOCATION_IFUNC)
			vec_push(relocations, { entry.r_offset, NULL, entry.r_addend });
		if (kind != RELOCATION_IMPORT)
			continue;
		char *name = symbol_name(&symbols, &strings, ELF64_R_SYM(entry.r_info));

		name_bytes += strlen(name) + 1;
		vec_push(relocations, { entry.r_offset, name, 0 });
	}
}

static int compare_slots(const void *left, const void *right)
{
	const struct relocation *a = left, *b = right;

	return ORDER(a->slot_vaddr, b->slot_vaddr);
}

void relocations_read(const struct object *object, relocation_vec *relocations)
{
	if (!object->is_native)
		return;
	read_table(object, object_section(object, ".rela.plt"), relocations);
	read_table(object, object_section(object, ".rela.dyn"), relocations);
	vec_sort(relocations, compare_slots);
}

void relocations_free(relocation_vec *relocations)
{
	vec_each(relocations, relocation)
		free(relocation->symbol);
	vec_free(relocations);
}

const struct relocation *relocations_find(const relocation_vec *relocations, uint64_t slot_vaddr)
{
	size_t rank = vec_rank(relocations, slot_vaddr, slot_vaddr);

	if (!rank || relocations->items[rank - 1].slot_vaddr != slot_vaddr)
		return NULL;
	return &relocations->items[rank - 1];
}

size_t relocation_size(uint32_t type, bool *is_relative)
{
	struct relocation_type described = arch.relocation_type(type);

	*is_relative = described.kind == RELOCATION_RELATIVE;
	return *is_relative || described.kind == RELOCATION_ABSOLUTE ? described.size : 0;
}
