/* Text for people: encodings, escapes for untrusted bytes, widths, amounts and suggestions. */
#pragma once

#include "base/base.h"

#define UTF8_MARK "\xef\xbb\xbf"

/* Gives wcwidth() and ncurses UTF-8, whatever the user's locale. Numbers and messages are not
 * affected. */
void text_init(void);

/*
 * Turns a whole file, which is allocated and followed by a zero byte, into UTF-8 without byte order
 * marks. It converts UTF-16 that has a mark, as PowerShell saves it. Returns NULL, or what is
 * wrong.
 */
const char *text_to_utf8(char **bytes, size_t *size);
bool text_has_byte_order_mark(const char *text);

/* The length of the valid UTF-8 character at text, or 0 if there is none. */
size_t utf8_decode(const char *text, uint32_t *code_point);

/* C0 and C1 controls, line separators, and the marks that reorder text. */
bool is_control_character(uint32_t code_point);

/* A copy in which control characters and invalid bytes are spelled \xNN. */
char *text_printable(const char *text);
/* The terminal columns that printable text takes. */
size_t text_columns(const char *text);
/* A printable copy of at most that many columns; what is cut from the middle becomes "..". */
char *text_fit(const char *text, size_t columns);
unsigned int terminal_columns(int fd, unsigned int otherwise);

/* Returned by value, so that it can stand in an argument list. */
struct short_text {
	char text[64];
};

struct short_text format_integer(wide_int value);
/* 1,234,567 */
struct short_text format_count(wide_int value);
/* 1.25 ms */
struct short_text format_duration(wide_int ns);

/* 3.50 MiB */
struct short_text format_bytes(wide_int bytes);
/* 1250000000 is 1.25 */
struct short_text format_billionths(wide_int billionths);

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* Finds the candidate that the user most likely meant. Set typed, then offer each. */
struct suggestion {
	const char *typed;
	const char *best; /* NULL while nothing is close */
	size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);
