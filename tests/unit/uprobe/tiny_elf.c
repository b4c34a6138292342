#include "uprobe/tiny_elf.h"

#include "arch/architecture.h"
#include "unit.h"

enum {
	SECTION_TEXT = 1,
	SECTION_SYMBOLS,
	SECTION_NAMES, /* of both symbols and sections */
	SECTION_EXTRA,
	SECTION_COUNT,
};

#define append(vec, bytes, size)                                     \
	({                                                           \
		size_t start_ = (vec)->count, size_ = (size);        \
		vec_extend(vec, start_ + size_);                     \
		if (size_)                                           \
			memcpy((vec)->items + start_, bytes, size_); \
		start_;                                              \
	})

static uint32_t add_name(struct tiny_elf *elf, const char *name)
{
	vec_extend(&elf->names, 1);
	return append(&elf->names, name, strlen(name) + 1);
}

uint64_t tiny_add_bytes(struct tiny_elf *elf, const void *bytes, size_t size)
{
	return TINY_VADDR + append(&elf->code, bytes, size);
}

uint64_t tiny_add_function(struct tiny_elf *elf, const char *name, const void *bytes, size_t size)
{
	uint64_t vaddr = tiny_add_bytes(elf, bytes, size);

	vec_push(&elf->symbols, { add_name(elf, name), ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
				  .st_shndx = SECTION_TEXT, .st_value = vaddr, .st_size = size });
	return vaddr;
}

struct object *tiny_finish(struct tiny_elf *elf)
{
	Elf64_Shdr sections[SECTION_COUNT] = {
		[SECTION_TEXT] = { add_name(elf, ".text"), SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR,
				   TINY_VADDR },
		[SECTION_SYMBOLS] = { add_name(elf, ".symtab"), SHT_SYMTAB,
				      .sh_link = SECTION_NAMES },
		[SECTION_NAMES] = { add_name(elf, ".strtab"), SHT_STRTAB },
		[SECTION_EXTRA] = { add_name(elf, elf->extra_name ?: ".unused"), SHT_NOTE },
	};
	const struct {
		const void *bytes;
		size_t size;
	} contents[SECTION_COUNT] = {
		[SECTION_TEXT] = { elf->code.items, elf->code.count },
		[SECTION_SYMBOLS] = { elf->symbols.items, elf->symbols.count * sizeof(Elf64_Sym) },
		[SECTION_NAMES] = { elf->names.items, elf->names.count },
		[SECTION_EXTRA] = { elf->extra, elf->extra_size },
	};
	VEC(uint8_t) file = { 0 };
	struct object *object = NULL;

	vec_extend(&file, sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr));
	for (int i = SECTION_TEXT; i < SECTION_COUNT; i++) {
		sections[i].sh_offset = append(&file, contents[i].bytes, contents[i].size);
		sections[i].sh_size = contents[i].size;
		vec_extend(&file, (file.count + 7) / 8 * 8);
	}
	Elf64_Phdr segment = { PT_LOAD,
			       PF_R | PF_X,
			       sections[SECTION_TEXT].sh_offset,
			       TINY_VADDR,
			       .p_filesz = elf->code.count,
			       .p_memsz = elf->code.count };
	Elf64_Ehdr header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
					   ELFDATA2LSB, EV_CURRENT },
			      .e_type = ET_EXEC,
			      .e_machine = elf->machine ?: arch.elf_machine,
			      .e_version = EV_CURRENT,
			      .e_phoff = sizeof(header),
			      .e_shoff = append(&file, sections, sizeof(sections)),
			      .e_ehsize = sizeof(header),
			      .e_phentsize = sizeof(segment),
			      .e_phnum = 1,
			      .e_shentsize = sizeof(Elf64_Shdr),
			      .e_shnum = SECTION_COUNT,
			      .e_shstrndx = SECTION_NAMES };

	memcpy(file.items, &header, sizeof(header));
	memcpy(file.items + sizeof(header), &segment, sizeof(segment));
	require(object_from_memory(file.items, file.count, "/lib/libtiny.so.1", &object) == 0);
	vec_free(&file);
	vec_free(&elf->code);
	vec_free(&elf->symbols);
	vec_free(&elf->names);
	return object;
}
