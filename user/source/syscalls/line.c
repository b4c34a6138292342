#include "source/syscalls/line.h"

#include "base/text.h"

#define UTF8_MAX_BYTES 4

static inline void add_digits(struct line *line, uint64_t number, unsigned int base, int min_count)
{
	char digits[24], *end = digits + sizeof(digits), *at = end;

	for (; number || end - at < min_count; number /= base)
		*--at = "0123456789abcdef"[number % base];
	line_add_bytes(line, at, end - at);
}

void line_add_unsigned(struct line *line, const char *label, uint64_t number)
{
	line_add(line, label);
	add_digits(line, number, 10, 1);
}

void line_add_signed(struct line *line, const char *label, int64_t number)
{
	line_add(line, label);
	line_add_unsigned(line, number < 0 ? "-" : "",
			  number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void line_add_hex(struct line *line, const char *label, uint64_t number)
{
	line_add(line, label);
	line_add(line, number ? "0x" : "");
	add_digits(line, number, 16, 1);
}

void line_add_pointer(struct line *line, const char *label, uint64_t address)
{
	line_add(line, label);
	if (address)
		line_add_hex(line, "", address);
	else
		line_add(line, "NULL");
}

void line_add_mode(struct line *line, const char *label, uint32_t mode)
{
	line_add(line, label);
	line_add(line, "0");
	add_digits(line, mode, 8, 2);
}

/* The length of the printable character that comes next, or 0. */
static size_t printable_length(struct cursor bytes)
{
	char start[UTF8_MAX_BYTES + 1] = "";
	uint32_t code_point;

	cursor_copy(&bytes, start, MIN(cursor_left(&bytes), UTF8_MAX_BYTES));
	size_t length = utf8_decode(start, &code_point);

	return length && !is_control_character(code_point) ? length : 0;
}

static void add_escape(struct line *line, struct cursor *bytes)
{
	static const char meanings[] = "\t\n\v\f\r\"\\", letters[] = "tnvfr\"\\";
	uint8_t byte = cursor_u8(bytes);
	const char *known = byte ? strchr(meanings, byte) : NULL;

	line_add(line, "\\");
	if (known)
		line_add_bytes(line, &letters[known - meanings], 1);
	else
		add_digits(line, byte, 8,
			   cursor_left(bytes) && *bytes->at >= '0' && *bytes->at <= '7' ? 3 : 1);
}

void line_add_quoted(struct line *line, struct cursor bytes, enum quoting quoting, bool is_cut)
{
	bool is_descriptor = quoting == QUOTE_DESCRIPTOR;

	line_add(line, is_descriptor ? "<" : "\"");
	for (const uint8_t *at = bytes.at; cursor_left(&bytes); at = bytes.at) {
		/* The arrow between a socket's ends is the only > that is left as it is. */
		while (at < bytes.end && *at >= ' ' && *at <= '~' && *at != '"' && *at != '\\' &&
		       !(is_descriptor && *at == '>' && (at == bytes.start || at[-1] != '-')))
			at++;
		size_t length = at - bytes.at;

		if (!length && *at > '~' && quoting != QUOTE_DATA)
			length = printable_length(bytes);
		if (length)
			line_add_bytes(line, cursor_skip(&bytes, length), length);
		else
			add_escape(line, &bytes);
	}
	line_add(line, is_descriptor ? ">" : is_cut ? "\"..." : "\"");
}
