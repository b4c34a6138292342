/* What `tracer list` shows. */
#pragma once

#include "format/format.h"

struct listed_argument {
	char *operand;
	const char *problem; /* NULL if it can be read */
	int size;
	bool is_signed, is_float;
};

/* An argument of a tracepoint or of a kernel function. */
struct listed_parameter {
	char *name, *type;
};

/* A function, or a probe with all the sites at which its arguments have the same types. */
struct listed {
	char *name, *symbol;
	const char *module;
	bool is_probe, has_semaphore, is_ifunc;
	uint64_t size, file_offset, site_count;
	VEC(struct listed_argument) arguments;

	const char *kernel_kind; /* "tracepoint" or "func"; NULL for what is in a file */
	VEC(struct listed_parameter) parameters;
	word_vec fields; /* what else args.NAME can name */
};

typedef VEC(struct listed) listing;

void listing_free(listing *rows);

/* The report `about` supplies the labels and notes. */
void listing_write_json(const listing *rows, const struct report *about, FILE *out);
void listing_write_text(const listing *rows, FILE *out);
