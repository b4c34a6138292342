#include "elf/symbols.h"

#include "arch/architecture.h"
#include "base/cursor.h"
#include "base/log.h"
#include "elf/dynamic.h"

/* How far back to look for a function that encloses smaller symbols. */
#define ENCLOSING_MAX_DISTANCE 32
#define SCAN_MAX_BYTES (32 * MIB)
/* Symbols can share a name, so a small file could have us read terabytes of them. */
#define NAME_BYTES_PER_TABLE_BYTE 16

static Elf64_Sym next_entry(const struct object *object, struct cursor *cursor)
{
	Elf64_Sym wide;
	Elf32_Sym narrow;

	if (object->is_64_bit) {
		cursor_copy(cursor, &wide, sizeof(wide));
		return wide;
	}
	cursor_copy(cursor, &narrow, sizeof(narrow));
	return (Elf64_Sym){ narrow.st_name,  narrow.st_info,  narrow.st_other,
			    narrow.st_shndx, narrow.st_value, narrow.st_size };
}

static void add_entry(struct symbols *symbols, const struct object *object, const Elf64_Sym *entry,
		      char *name)
{
	if (entry->st_shndx == SHN_UNDEF || entry->st_shndx >= object->sections.count || !*name)
		return;
	const GElf_Shdr *section = &object->sections.items[entry->st_shndx].header;
	struct symbol symbol = {
		.elf_vaddr = entry->st_value,
		.name = name,
		.size = MIN(entry->st_size, UINT32_MAX),
		.is_local = ELF64_ST_BIND(entry->st_info) == STB_LOCAL,
	};

	switch (ELF64_ST_TYPE(entry->st_info)) {
	case STT_FUNC:
		symbol.kind = SYMBOL_FUNCTION;
		break;
	case STT_GNU_IFUNC:
		symbol.kind = SYMBOL_IFUNC;
		break;
	case STT_NOTYPE:
		/* Mapping symbols, such as $x and $d, only tell code from data. */
		if (*name == '$' && symbol.is_local && name[1] && (!name[2] || name[2] == '.'))
			return;
		symbol.kind = section->sh_flags & SHF_EXECINSTR ? SYMBOL_LABEL : SYMBOL_DATA;
		break;
	case STT_OBJECT:
		symbol.kind = SYMBOL_DATA;
		break;
	case STT_TLS:
		symbol.kind = SYMBOL_THREAD_LOCAL;
		break;
	default:
		return;
	}
	/*
	 * ELF appends a symbol's version with an @. But an @ that follows a dot or a slash belongs
	 * to a package's path, as in example.com/m@v1.2.Run.
	 */
	char *mark = strpbrk(name + 1, "@./");

	if (mark && *mark == '@')
		*mark = '\0';
	/* _init and _fini have no size, but each has a section to itself. */
	if (!symbol.size && symbol.elf_vaddr == section->sh_addr &&
	    (streq(name, "_init") || streq(name, "_fini")))
		symbol.size = MIN(section->sh_size, UINT32_MAX);
	vec_push(symbol.kind >= SYMBOL_DATA ? &symbols->data : &symbols->code, symbol);
}

static int read_table(struct symbols *symbols, const struct object *object, const char *name)
{
	CLEANUP(blob_free) struct blob entries = { 0 };
	const struct section *table = object_section(object, name);
	struct blob strings;

	if (!table || table->header.sh_link >= object->sections.count ||
	    object->has_other_byte_order)
		return -ENOENT;
	int error =
		object_read_section(object, table, &entries) ?:
			object_read_section(object, &object->sections.items[table->header.sh_link],
					    &strings);

	if (error)
		return error;
	char *names = (char *)strings.bytes;
	size_t name_bytes = 0;

	vec_push(&symbols->storage, names);
	for (struct cursor cursor = cursor_over(entries.bytes, entries.size);
	     cursor_left(&cursor);) {
		Elf64_Sym entry = next_entry(object, &cursor);

		if (entry.st_name >= strings.size)
			continue;
		name_bytes += strlen(names + entry.st_name);
		if (name_bytes > NAME_BYTES_PER_TABLE_BYTE * (entries.size + strings.size)) {
			log_info("%s: the names in %s add up to over %d times its size, so the "
				 "rest of its symbols are left out",
				 object->path, name, NAME_BYTES_PER_TABLE_BYTE);
			break;
		}
		add_entry(symbols, object, &entry, names + entry.st_name);
	}
	return 0;
}

/* Lower is better: malloc before __libc_malloc, a function before a label. */
static uint64_t obscurity(const struct symbol *symbol)
{
	return (uint64_t)!symbol->size << 60 | (uint64_t)symbol->kind << 56 |
	       (uint64_t)strspn(symbol->name, "_") << 32 | (uint64_t)symbol->is_local << 31 |
	       strlen(symbol->name);
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->elf_vaddr != b->elf_vaddr)
		return ORDER(a->elf_vaddr, b->elf_vaddr);
	return ORDER(obscurity(b), obscurity(a)) ?: strcmp(b->name, a->name);
}

void symbols_sort(struct symbols *symbols)
{
	vec_sort(&symbols->code, compare_symbols);
	vec_sort(&symbols->data, compare_symbols);
}

static const char *relocation_name(const struct symbols *symbols, size_t sorted_count,
				   const struct relocation *relocation)
{
	struct symbols sorted = { .code = { symbols->code.items, sorted_count, 0 } };

	if (!relocation || relocation->symbol)
		return relocation ? relocation->symbol : NULL;
	for (size_t rank = vec_rank(&sorted.code, elf_vaddr, relocation->resolver_vaddr); rank--;) {
		const struct symbol *symbol = &sorted.code.items[rank];

		if (symbol->elf_vaddr != relocation->resolver_vaddr)
			break;
		if (symbol->kind == SYMBOL_IFUNC)
			return symbol->name;
	}
	return NULL;
}

/* A PLT entry is a short run of code that jumps through one relocated pointer. */
static void add_plt(struct symbols *symbols, size_t sorted_count, const struct object *object,
		    const struct section *section, const relocation_vec *relocations)
{
	CLEANUP(blob_free) struct blob blob = { 0 };
	size_t name_bytes = 0;
	struct insn insn;

	if (object_read_section(object, section, &blob))
		return;
	struct code code = { blob.bytes, blob.size, section->header.sh_addr };
	uint32_t entry_size = section->header.sh_entsize == 8 ? 8 : 16;

	for (uint64_t at = code.vaddr; insn_decode(&code, at, &insn) == 0; at += insn.length) {
		const char *name = relocation_name(symbols, sorted_count,
						   relocations_find(relocations, insn.slot_vaddr));

		if (insn.flow != FLOW_JUMP || !name)
			continue;
		name_bytes += strlen(name) + 1;
		if (name_bytes > IMPORT_NAMES_MAX_BYTES)
			return;
		vec_push(&symbols->storage, xasprintf("%s@plt", name));
		vec_push(&symbols->code, { .elf_vaddr = at - (at - code.vaddr) % entry_size,
					   .name = *vec_last(&symbols->storage),
					   .size = entry_size,
					   .kind = SYMBOL_PLT });
	}
}

static void add_plts(struct symbols *symbols, const struct object *object)
{
	static const char *const names[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	CLEANUP(relocations_free) relocation_vec relocations = { 0 };
	size_t sorted_count = symbols->code.count;

	relocations_read(object, &relocations);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		add_plt(symbols, sorted_count, object, object_section(object, names[i]),
			&relocations);
	if (symbols->code.count > sorted_count)
		vec_sort(&symbols->code, compare_symbols);
}

static bool has_symbol_at(const symbol_vec *symbols, uint64_t elf_vaddr)
{
	size_t rank = vec_rank(symbols, elf_vaddr, elf_vaddr);

	return rank && symbols->items[rank - 1].elf_vaddr == elf_vaddr;
}

static size_t count_exported(const symbol_vec *symbols)
{
	size_t count = 0;

	vec_each(symbols, symbol)
		count += !symbol->is_local;
	return count;
}

/*
 * .symtab repeats all of .dynsym, unless someone stripped it in part. This tells without reading
 * the names, which in a large C++ program are megabytes. The symbols must be sorted.
 */
static bool covers_dynsym(const struct symbols *symbols, const struct object *object)
{
	CLEANUP(blob_free) struct blob entries = { 0 };
	const struct section *table = object_section(object, ".dynsym");
	size_t functions = 0;

	if (!symbols->has_symtab || !table || object_read_section(object, table, &entries))
		return false;
	for (struct cursor cursor = cursor_over(entries.bytes, entries.size);
	     cursor_left(&cursor);) {
		Elf64_Sym entry = next_entry(object, &cursor);

		if (entry.st_shndx == SHN_UNDEF || entry.st_shndx >= object->sections.count ||
		    !entry.st_name)
			continue;
		if (!has_symbol_at(&symbols->code, entry.st_value) &&
		    !has_symbol_at(&symbols->data, entry.st_value))
			return false;
		functions += ELF64_ST_TYPE(entry.st_info) == STT_FUNC;
	}
	/* With fewer, one of a function's several names is missing. */
	return functions <= count_exported(&symbols->code);
}

static void *symbols_load(struct object *object)
{
	struct symbols *symbols = xcalloc(1, sizeof(*symbols));

	if (object_was_rewritten(object)) {
		log_debug("%s was overwritten while in use, so its symbols are lost", object->path);
		return symbols;
	}
	symbols->has_symtab = read_table(symbols, object, ".symtab") == 0 && symbols->code.count;
	symbols_sort(symbols);
	if (!covers_dynsym(symbols, object) && read_table(symbols, object, ".dynsym") == 0)
		symbols_sort(symbols);
	if (object->is_native)
		add_plts(symbols, object);
	if (!object->image)
		log_debug("%s: %zu code symbols%s", object->path, symbols->code.count,
			  symbols->has_symtab ? "" : " (stripped)");
	return symbols;
}

void symbols_free(struct symbols *symbols)
{
	string_vec_free(&symbols->storage);
	vec_free(&symbols->code);
	vec_free(&symbols->data);
}

static void symbols_release(void *symbols)
{
	symbols_free(symbols);
	free(symbols);
}

const struct symbols *object_symbols(struct object *object)
{
	static const struct object_extension extension = { symbols_load, symbols_release,
							   OBJECT_SYMBOLS };

	return object_extension(object, &extension);
}

bool object_has_loaded_symbols(const struct object *object)
{
	return object->slots[OBJECT_SYMBOLS].owner;
}

const struct symbol *symbols_find(const struct symbols *symbols, uint64_t elf_vaddr)
{
	size_t rank = vec_rank(&symbols->code, elf_vaddr, elf_vaddr);
	const struct symbol *sizeless = NULL;

	for (size_t back = 1; back <= MIN(rank, ENCLOSING_MAX_DISTANCE); back++) {
		const struct symbol *symbol = &symbols->code.items[rank - back];

		if (elf_vaddr - symbol->elf_vaddr < symbol->size)
			return symbol;
		if (!sizeless && symbol->elf_vaddr == elf_vaddr)
			sizeless = symbol;
	}
	return sizeless;
}

static bool find_in_table(const struct object *object, const char *table_name, const char *name,
			  uint64_t *elf_vaddr)
{
	CLEANUP(blob_free) struct blob strings = { 0 }, entries = { 0 };
	const struct section *table = object_section(object, table_name);

	if (!table || table->header.sh_link >= object->sections.count)
		return false;
	const struct section *names = &object->sections.items[table->header.sh_link];

	if (MAX(names->header.sh_size, table->header.sh_size) > SCAN_MAX_BYTES ||
	    object_read_section(object, names, &strings) ||
	    !memmem(strings.bytes, strings.size, name, strlen(name) + 1) ||
	    object_read_section(object, table, &entries))
		return false;
	for (struct cursor cursor = cursor_over(entries.bytes, entries.size);
	     cursor_left(&cursor);) {
		Elf64_Sym entry = next_entry(object, &cursor);

		if (entry.st_shndx != SHN_UNDEF && entry.st_name < strings.size &&
		    streq((char *)strings.bytes + entry.st_name, name)) {
			*elf_vaddr = entry.st_value;
			return true;
		}
	}
	return false;
}

bool object_scan_for_symbol(const struct object *object, const char *name, uint64_t *elf_vaddr)
{
	return find_in_table(object, ".dynsym", name, elf_vaddr) ||
	       find_in_table(object, ".symtab", name, elf_vaddr);
}
