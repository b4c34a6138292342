#include "jit/perf_map.h"

#include "base/text.h"

static bool is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\r';
}

static const char *skip_blanks(const char *at, const char *end)
{
	while (at < end && is_blank(*at))
		at++;
	return at;
}

/* Reads a number and the blanks that must follow it. NULL if there is none. */
static const char *parse_hex(const char *at, const char *end, uint64_t *value)
{
	if (end - at > 2 && at[0] == '0' && (at[1] | 0x20) == 'x')
		at += 2;
	const char *first = at;

	for (*value = 0; at < end && !is_blank(*at); at++) {
		unsigned int digit = (uint8_t)*at - '0', letter = ((uint8_t)*at | 0x20) - 'a';

		if ((digit > 9 && letter > 5) || *value >> 60)
			return NULL;
		*value = *value << 4 | (digit <= 9 ? digit : letter + 10);
	}
	return at == first || at == end ? NULL : skip_blanks(at, end);
}

static void parse_line(struct perf_map *map, const char *at, const char *end, uint64_t since_ns)
{
	uint64_t start = 0, size = 0;

	if (end - at >= 3 && !memcmp(at, UTF8_MARK, 3))
		at += 3;
	at = skip_blanks(at, end);
	while (end > at && is_blank(end[-1]))
		end--;
	if (at == end)
		return;
	at = parse_hex(at, end, &start);
	at = at ? parse_hex(at, end, &size) : NULL;
	const struct jit_code *code =
		at && *at ? jit_index_new_code(map->index, at, end - at) : NULL;

	map->bad_lines += !code || !jit_index_add(map->index, code, start, size, since_ns);
}

size_t perf_map_feed(struct perf_map *map, const char *text, size_t size, uint64_t since_ns,
		     bool is_final)
{
	const char *at = text;
	char ending = memchr(text, '\n', size) ? '\n' : '\r';

	for (const char *end; (end = memchr(at, ending, text + size - at)); at = end + 1)
		parse_line(map, at, end, since_ns);
	if (!is_final)
		return at - text;
	parse_line(map, at, text + size, since_ns);
	return size;
}
