/*
 * Runtimes hand out the object as the compiler made it, with only the addresses of its sections
 * filled in. We finish the linker's work on what we read: symbols, DWARF and unwind rules.
 */
#include "jit/image.h"

#include "elf/dynamic.h"

/* NULL unless the section lies in the image. */
static uint8_t *bytes_of(const struct object *object, const GElf_Shdr *section)
{
	struct cursor image = cursor_over(object->image, object->status.st_size);

	cursor_seek(&image, section->sh_offset);
	return section->sh_type == SHT_NOBITS ? NULL :
						(uint8_t *)cursor_skip(&image, section->sh_size);
}

static const GElf_Shdr *section_numbered(const struct object *object, size_t number)
{
	return number < object->sections.count ? &object->sections.items[number].header : NULL;
}

static void place_symbols(struct object *object, const GElf_Shdr *table)
{
	uint8_t *bytes = bytes_of(object, table);
	Elf64_Sym symbol;

	for (size_t at = 0; bytes && at + sizeof(symbol) <= table->sh_size; at += sizeof(symbol)) {
		memcpy(&symbol, bytes + at, sizeof(symbol));
		const GElf_Shdr *section = section_numbered(object, symbol.st_shndx);

		symbol.st_value += section ? section->sh_addr : 0;
		memcpy(bytes + at, &symbol, sizeof(symbol));
	}
}

static void relocate(struct object *object, const GElf_Shdr *list, const GElf_Shdr *table)
{
	const GElf_Shdr *target = section_numbered(object, list->sh_info);
	uint8_t *bytes =
		target && !(target->sh_flags & SHF_EXECINSTR) ? bytes_of(object, target) : NULL;
	const uint8_t *entry_bytes = bytes_of(object, list),
		      *symbol_bytes = bytes_of(object, table);

	if (!bytes || !entry_bytes || !symbol_bytes)
		return;
	for (struct cursor entries = cursor_over(entry_bytes, list->sh_size);
	     cursor_left(&entries);) {
		struct cursor symbols = cursor_over(symbol_bytes, table->sh_size);
		Elf64_Rela entry;
		Elf64_Sym symbol;
		bool is_relative;

		cursor_copy(&entries, &entry, sizeof(entry));
		cursor_seek(&symbols, ELF64_R_SYM(entry.r_info) * sizeof(symbol));
		cursor_copy(&symbols, &symbol, sizeof(symbol));
		size_t size = relocation_size(ELF64_R_TYPE(entry.r_info), &is_relative);
		uint64_t value = symbol.st_value + entry.r_addend -
				 (is_relative ? target->sh_addr + entry.r_offset : 0);

		if (entry.r_offset < target->sh_size && size <= target->sh_size - entry.r_offset)
			memcpy(bytes + entry.r_offset, &value, size);
	}
}

static void link_image(struct object *object)
{
	const struct section *table = object_section(object, ".symtab");
	Elf64_Ehdr header;

	if (!table || object_read_into(object, 0, &header, sizeof(header)) ||
	    header.e_type != ET_REL)
		return;
	place_symbols(object, &table->header);
	vec_each(&object->sections, section)
		if (section->header.sh_type == SHT_RELA)
			relocate(object, &section->header, &table->header);
}

void jit_image_open(struct jit_image *image)
{
	struct blob blob = { NULL, image->size };

	if (image->was_opened)
		return;
	image->was_opened = true;
	if (image->expanded_size)
		blob_expand(cursor_over(image->bytes, image->size), ELFCOMPRESS_ZLIB,
			    image->expanded_size, &blob);
	else if ((blob.bytes = malloc(image->size)))
		memcpy(blob.bytes, image->bytes, image->size);
	if (!blob.bytes || object_from_image(blob.bytes, blob.size, "[jit]", &image->object))
		return;
	link_image(image->object);
	const struct section *rules = object_section(image->object, ".eh_frame");
	const uint8_t *bytes = rules ? bytes_of(image->object, &rules->header) : NULL;

	if (bytes)
		image->rules =
			(struct jit_rules){ bytes, rules->header.sh_size, rules->header.sh_addr };
}
