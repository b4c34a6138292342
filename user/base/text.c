#include "base/text.h"

#include <ctype.h>
#include <iconv.h>
#include <locale.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <wchar.h>

#define SUGGESTION_MAX_LENGTH 128

/* Unlike mbrtowc(), this converter is built into glibc and needs no locale to be installed. */
static iconv_t utf8_decoder;
static pthread_mutex_t utf8_decoder_lock = PTHREAD_MUTEX_INITIALIZER;

void text_init(void)
{
	setlocale(LC_CTYPE, "C.UTF-8");
}

size_t utf8_decode(const char *text, uint32_t *code_point)
{
	*code_point = (uint8_t)*text;
	if (*code_point < 0x80)
		return 1;
	size_t in_left = strnlen(text, 4), out_left = sizeof(*code_point);
	char *in = (char *)text, *out = (char *)code_point;

	pthread_mutex_lock(&utf8_decoder_lock);
	utf8_decoder = utf8_decoder ?: iconv_open("WCHAR_T", "UTF-8");
	if ((intptr_t)utf8_decoder != -1)
		iconv(utf8_decoder, &in, &in_left, &out, &out_left);
	pthread_mutex_unlock(&utf8_decoder_lock);
	/* glibc accepts values beyond the end of Unicode. */
	return !out_left && *code_point <= 0x10ffff ? in - text : 0;
}

static bool has_utf16_mark(const char *text)
{
	return after_prefix(text, "\xff\xfe") || after_prefix(text, "\xfe\xff");
}

bool text_has_byte_order_mark(const char *text)
{
	return after_prefix(text, UTF8_MARK) || has_utf16_mark(text);
}

static const char *convert_utf16(char **bytes, size_t *size)
{
	iconv_t converter = iconv_open("UTF-8", "UTF-16");

	if ((intptr_t)converter == -1)
		return "it is UTF-16, which this C library cannot convert; save it as UTF-8";
	size_t in_left = *size, out_left = 2 * *size;
	char *in = *bytes, *converted = xcalloc(out_left + 1, 1), *out = converted;

	iconv(converter, &in, &in_left, &out, &out_left);
	iconv_close(converter);
	free(*bytes);
	*bytes = converted;
	*size = out - converted;
	return in_left ? "its UTF-16 text is damaged or cut short; save it again, as UTF-8" : NULL;
}

const char *text_to_utf8(char **bytes, size_t *size)
{
	const char *problem = has_utf16_mark(*bytes) ? convert_utf16(bytes, size) : NULL;
	char *end = *bytes + *size, *out = memchr(*bytes, UTF8_MARK[0], *size);

	if (!out)
		return problem;
	/* Files that were joined with cat can have a mark each, at the start of a line. */
	for (const char *in = out; in < end;) {
		if (after_prefix(in, UTF8_MARK) &&
		    (out == *bytes || out[-1] == '\n' || out[-1] == '\r'))
			in += strlen(UTF8_MARK);
		else
			*out++ = *in++;
	}
	*out = '\0';
	*size = out - *bytes;
	return problem;
}

bool is_control_character(uint32_t code_point)
{
	return code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0) ||
	       (code_point >= 0x2028 && code_point <= 0x202e) ||
	       (code_point >= 0x2066 && code_point <= 0x2069);
}

char *text_printable(const char *text)
{
	char *copy = xrealloc(NULL, 4 * strlen(text) + 1), *out = copy;

	while (*text >= ' ' && *text <= '~')
		*out++ = *text++;
	while (*text) {
		uint32_t code_point;
		size_t length = utf8_decode(text, &code_point);

		if (length && !is_control_character(code_point)) {
			out = mempcpy(out, text, length);
			text += length;
		} else {
			out += snprintf(out, 5, "\\x%02x", (uint8_t)*text++);
		}
	}
	*out = '\0';
	return copy;
}

/* Steps over one character and returns its width. */
static size_t next_columns(const char **text)
{
	uint32_t code_point;
	size_t length = utf8_decode(*text, &code_point);
	int columns = wcwidth((wchar_t)code_point);

	*text += MAX(length, 1);
	return columns < 0 ? 1 : columns;
}

size_t text_columns(const char *text)
{
	size_t columns = 0;

	while (*text)
		columns += next_columns(&text);
	return columns;
}

char *text_fit(const char *text, size_t columns)
{
	AUTO_FREE char *safe = text_printable(text);
	size_t left = text_columns(safe), used = 0;

	columns = MAX(columns, 4);
	if (left <= columns)
		return take(safe);
	const char *head_end = safe;

	while (used + 2 <= (columns - 2) * 2 / 3)
		used += next_columns(&head_end);
	const char *tail = head_end;

	for (left -= used; used + 2 + left > columns;)
		left -= next_columns(&tail);
	return xasprintf("%.*s..%s", (int)(head_end - safe), safe, tail);
}

unsigned int terminal_columns(int fd, unsigned int otherwise)
{
	struct winsize size;

	return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : otherwise;
}

static struct short_text format_digits(wide_int value, bool grouped)
{
	unsigned __int128 rest = value < 0 ? -(unsigned __int128)value : (unsigned __int128)value;
	struct short_text out;
	char *end = out.text + sizeof(out.text), *at = end;
	int digits = 0;

	*--at = '\0';
	do {
		if (grouped && digits && digits % 3 == 0)
			*--at = ',';
		*--at = (char)('0' + rest % 10);
		digits++;
	} while (rest /= 10);
	if (value < 0)
		*--at = '-';
	memmove(out.text, at, end - at);
	return out;
}

struct short_text format_integer(wide_int value)
{
	return format_digits(value, false);
}

struct short_text format_count(wide_int value)
{
	return format_digits(value, true);
}

/* To three significant digits, in the largest unit that fits. Each is step times the one before. */
static struct short_text format_scaled(wide_int amount, double step, const char *const *units)
{
	double size = (double)(amount < 0 ? -amount : amount);
	struct short_text out;
	size_t unit = 0;

	for (; size >= step - 0.5 && units[unit + 1]; unit++)
		size /= step;
	int decimals = unit ? (size < 99.95) + (size < 9.995) : 0;

	snprintf(out.text, sizeof(out.text), "%s%.*f %s", amount < 0 ? "-" : "", decimals, size,
		 units[unit]);
	return out;
}

struct short_text format_duration(wide_int ns)
{
	return format_scaled(ns, 1000, (const char *[]){ "ns", "us", "ms", "s", NULL });
}

struct short_text format_bytes(wide_int bytes)
{
	return format_scaled(bytes, KIB, (const char *[]){ "B", "KiB", "MiB", "GiB", "TiB", NULL });
}

struct short_text format_billionths(wide_int billionths)
{
	wide_int size = billionths < 0 ? -billionths : billionths;
	struct short_text out;
	int length =
		snprintf(out.text, sizeof(out.text), "%s%.40s.%09u", billionths < 0 ? "-" : "",
			 format_integer(size / NS_PER_S).text, (unsigned int)(size % NS_PER_S));

	while (out.text[length - 1] == '0')
		length--;
	out.text[length - (out.text[length - 1] == '.')] = '\0';
	return out;
}

/* The number of edits from a to b. Swapping two neighbours is one edit, and case is ignored. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	uint8_t cost[SUGGESTION_MAX_LENGTH + 1][SUGGESTION_MAX_LENGTH + 1];

	for (size_t i = 0; i <= a_length; i++) {
		for (size_t j = 0; j <= b_length; j++) {
			if (!i || !j) {
				cost[i][j] = i + j;
				continue;
			}
			int best = cost[i - 1][j - 1] +
				   (tolower((uint8_t)a[i - 1]) != tolower((uint8_t)b[j - 1]));

			best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	}
	return cost[a_length][b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
	size_t typed = strlen(suggestion->typed), length = strlen(candidate);
	size_t limit = MIN(typed / 4 + 1, 4);

	if (MAX(typed, length) > SUGGESTION_MAX_LENGTH || typed > length + limit ||
	    length > typed + limit)
		return;
	size_t distance = edit_distance(suggestion->typed, typed, candidate, length);

	if (distance <= limit && (!suggestion->best || distance < suggestion->distance)) {
		suggestion->best = candidate;
		suggestion->distance = distance;
	}
}
