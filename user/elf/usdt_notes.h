/* The USDT probes that a file declares. One probe can have many sites, each with its own note. */
#pragma once

#include "elf/object.h"

struct usdt_note {
	char *name; /* provider:name */
	char *arguments; /* as the compiler wrote them */
	uint64_t elf_vaddr, file_offset;
	uint64_t semaphore_file_offset; /* 0 if it has none */
};

typedef VEC(struct usdt_note) usdt_note_vec;

/* Sorted by name. Notes that do not point at a no-op in the file's code are left out. */
void usdt_notes_read(const struct object *object, usdt_note_vec *notes);
void usdt_notes_free(usdt_note_vec *notes);
