/* The format of a one-liner's printf(), which is C's for integers and strings. */
#pragma once

#include "base/vec.h"

/* Some text, and then perhaps a conversion of the next value. */
struct print_piece {
	char *text;
	char conversion; /* one of "diuxXocps", or 0 */
	char flags[6];
	int width, precision; /* the precision is -1 if there is none */
	uint8_t size; /* of the integer that the conversion takes */
};

typedef VEC(struct print_piece) print_format;

struct print_value {
	const char *string; /* NULL for a number */
	uint64_t bits;
	bool is_null;
};

/* Appends the pieces of text. Returns NULL, or where in text a conversion is not understood. */
const char *print_format_parse(const char *text, print_format *format);
void print_format_free(print_format *format);

/* Control characters in strings are escaped. Values that are missing count as null. */
void print_format_write(const print_format *format, const struct print_value *values, size_t count,
			FILE *out);
