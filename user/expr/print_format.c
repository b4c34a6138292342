#include "expr/print_format.h"

#include <ctype.h>

#include "base/text.h"
#include "cell.h"

#define WIDTH_MAX_DIGITS 3

static int read_digits(const char **at)
{
	int number = 0;

	for (int i = 0; i < WIDTH_MAX_DIGITS && isdigit((uint8_t)(*at)[0]); i++)
		number = 10 * number + *(*at)++ - '0';
	return number;
}

static uint8_t read_size(const char **at)
{
	static const struct {
		const char *letters;
		uint8_t size;
	} sizes[] = { { "hh", 1 }, { "h", 2 }, { "ll", 8 }, { "l", 8 },
		      { "z", 8 },  { "j", 8 }, { "t", 8 } };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		if (after_prefix(*at, sizes[i].letters)) {
			*at += strlen(sizes[i].letters);
			return sizes[i].size;
		}
	}
	return sizeof(int32_t);
}

/* Reads what follows a percent sign. */
static bool read_conversion(const char **at, struct print_piece *piece)
{
	size_t flag_count = MIN(strspn(*at, "-+ #0"), sizeof(piece->flags) - 1);

	memcpy(piece->flags, *at, flag_count);
	*at += flag_count;
	piece->width = read_digits(at);
	piece->precision = -1;
	if (**at == '.') {
		++*at;
		piece->precision = read_digits(at);
	}
	piece->size = read_size(at);
	if (!**at || !strchr("diuxXocps", **at))
		return false;
	piece->conversion = *(*at)++;
	return true;
}

const char *print_format_parse(const char *text, print_format *format)
{
	while (*text) {
		const char *percent = strchrnul(text, '%');
		bool is_escaped = after_prefix(percent, "%%");

		vec_push(format, { .text = xstrndup(text, percent + is_escaped - text) });
		text = percent + (*percent != '\0') + is_escaped;
		if (*percent && !is_escaped && !read_conversion(&text, vec_last(format)))
			return percent;
	}
	return NULL;
}

void print_format_free(print_format *format)
{
	vec_each(format, piece)
		free(piece->text);
	vec_free(format);
}

static void write_padded(const struct print_piece *piece, const char *text, int precision,
			 FILE *out)
{
	AUTO_FREE char *part =
		xstrndup(text, precision < 0 ? strlen(text) : strnlen(text, precision));
	AUTO_FREE char *safe = text_printable(part);

	fprintf(out, "%*s", strchr(piece->flags, '-') ? -piece->width : piece->width, safe);
}

static void write_value(const struct print_piece *piece, struct print_value value, FILE *out)
{
	bool is_signed = piece->conversion == 'd' || piece->conversion == 'i';
	char text[32];

	if (value.is_null) {
		write_padded(piece, "null", -1, out);
	} else if (value.string) {
		write_padded(piece, value.string, piece->precision, out);
	} else if (piece->conversion == 'c') {
		write_padded(piece, (char[]){ (char)value.bits, '\0' }, -1, out);
	} else if (piece->conversion == 'p') {
		snprintf(text, sizeof(text), "0x%lx", value.bits);
		write_padded(piece, text, -1, out);
	} else {
		snprintf(text, sizeof(text), "%%%s*.*ll%c", piece->flags,
			 piece->conversion == 's' ? 'd' : piece->conversion);
		fprintf(out, text, piece->width, piece->precision,
			cell_from_bits(value.bits, piece->size | (is_signed ? FORMAT_SIGNED : 0))
				.bits);
	}
}

void print_format_write(const print_format *format, const struct print_value *values, size_t count,
			FILE *out)
{
	size_t next = 0;

	vec_each(format, piece) {
		fputs(piece->text, out);
		if (piece->conversion)
			write_value(piece,
				    next < count ? values[next++] :
						   (struct print_value){ .is_null = true },
				    out);
	}
}
