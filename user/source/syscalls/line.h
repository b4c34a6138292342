/* The text of one call while it is written. What does not fit is dropped. */
#pragma once

#include "base/cursor.h"

/* The notes of any call fit, even if every byte is escaped. */
#define LINE_MAX_BYTES (32 * KIB)

struct line {
	size_t length;
	char bytes[LINE_MAX_BYTES + 1];
};

static inline void line_add_bytes(struct line *line, const void *bytes, size_t size)
{
	if (size > LINE_MAX_BYTES - line->length)
		return;
	memcpy(line->bytes + line->length, bytes, size);
	line->length += size;
}

static inline void line_add(struct line *line, const char *text)
{
	line_add_bytes(line, text, strlen(text));
}

/* Each writes its label, which may be "", and then the number. They are faster than printf(). */
void line_add_signed(struct line *line, const char *label, int64_t number);
void line_add_unsigned(struct line *line, const char *label, uint64_t number);
void line_add_hex(struct line *line, const char *label, uint64_t number);
void line_add_pointer(struct line *line, const char *label, uint64_t address);
void line_add_mode(struct line *line, const char *label, uint32_t mode);

enum quoting {
	QUOTE_DATA, /* every byte outside ASCII is escaped */
	QUOTE_TEXT, /* printable UTF-8 is kept */
	QUOTE_DESCRIPTOR, /* the same, but between < and > */
};

/* Writes a target's bytes with C's escapes, so that they stay text and cannot end the quotes. */
void line_add_quoted(struct line *line, struct cursor bytes, enum quoting quoting, bool is_cut);
