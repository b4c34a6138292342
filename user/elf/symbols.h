/* The symbols of a file: .symtab, .dynsym, and a made-up NAME@plt for each PLT entry. */
#pragma once

#include "elf/object.h"

enum symbol_kind {
	SYMBOL_FUNCTION,
	SYMBOL_IFUNC, /* covers the resolver, not the code that it picks */
	SYMBOL_LABEL, /* in code, but of no declared type */
	SYMBOL_PLT,
	SYMBOL_DATA,
	SYMBOL_THREAD_LOCAL, /* elf_vaddr is an offset into the file's TLS block */
};

struct symbol {
	uint64_t elf_vaddr;
	const char *name; /* without a version */
	uint32_t size;
	uint8_t kind;
	bool is_local;
};

typedef VEC(struct symbol) symbol_vec;

struct symbols {
	/* Each sorted by address, and of aliases the best known name comes last. */
	symbol_vec code, data;
	bool has_symtab;
	string_vec storage;
};

void symbols_sort(struct symbols *symbols);
void symbols_free(struct symbols *symbols);

/* Loads on first use; any thread may call it. The object owns the result. */
const struct symbols *object_symbols(struct object *object);
bool object_has_loaded_symbols(const struct object *object);

/* The function that covers elf_vaddr. One with no size covers its first byte alone. */
const struct symbol *symbols_find(const struct symbols *symbols, uint64_t elf_vaddr);

/* Looks for one symbol without loading the rest. It passes over a table that would take long. */
bool object_scan_for_symbol(const struct object *object, const char *name, uint64_t *elf_vaddr);
