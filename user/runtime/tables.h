/*
 * For a runtime whose compiler puts tables of its own into a file, in place of unwind rules,
 * symbols and DWARF. Any thread may open them, and uses what it has opened alone.
 */
#pragma once

#include "elf/source.h"
#include "elf/symbols.h"
#include "runtime/runtime.h"

struct site;

struct runtime_tables {
	/* The object must outlive the result. NULL if it has none that we can read. */
	void *(*open)(const struct object *object);
	void (*close)(void *tables);
	/* Returns whether it has filled in the site's rule. Here tables may be NULL. */
	bool (*describe_site)(void *tables, uint64_t elf_vaddr, struct site *site);
	/* Appends the function at an address and those inlined into it, with names for people. */
	void (*frames_at)(void *tables, uint64_t elf_vaddr, source_frame_vec *frames);
	/* Adds every function, with the name that an unstripped file would give it. */
	void (*list_functions)(void *tables, struct symbols *symbols);
};

/* One thread's view of one file's tables. */
struct open_tables {
	const struct runtime *runtime; /* NULL if no runtime with tables has built the file */
	void *tables; /* NULL if they cannot be read */
};

struct open_tables runtime_tables_open(struct object *object);
void runtime_tables_close(struct open_tables *open);
