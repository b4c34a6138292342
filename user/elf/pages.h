/*
 * A large part of a file, of which we need little. It is read page by page into memory that is
 * reserved at once, so bytes never move, and the rest costs nothing. For one thread's use.
 */
#pragma once

#include "elf/object.h"

/* Zeroed, it is empty. */
struct pages {
	const struct object *object;
	uint64_t file_offset;
	size_t size;
	const struct section *packed; /* a compressed section, until it is expanded */
	uint8_t *bytes;
	uint8_t *is_read; /* a byte for each page; NULL if all were read at once */
	size_t read_bytes;
};

/* The object must outlive them. */
struct pages pages_of_file(const struct object *object, uint64_t file_offset, uint64_t size);
/* section may be NULL. */
struct pages pages_of_section(const struct object *object, const struct section *section);
void pages_free(struct pages *pages);

/* A cursor over up to size bytes; fewer at the end. It has failed if they cannot be read. */
struct cursor pages_read(struct pages *pages, uint64_t offset, uint64_t size);
/* "" if there is none. */
const char *pages_string(struct pages *pages, uint64_t offset);

/* Gives the memory back if it is more than max_bytes, which makes all earlier cursors and strings
 * invalid. */
void pages_trim(struct pages *pages, size_t max_bytes);
