#include "format/perf_script/lines.h"

#define BLANKS " \t"
#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
/* A thread's name has at most 15 bytes, so the fields that we read come within this many words. */
#define HEADING_MAX_WORDS 16

struct word {
	char *start, *end;
};

static bool is_made_of(const char *start, const char *end, const char *characters)
{
	return start < end && strspn(start, characters) >= (size_t)(end - start);
}

static bool is_number(struct word word)
{
	return is_made_of(word.start, word.end, DIGITS);
}

static bool is_id(struct word word)
{
	return is_made_of(word.start, word.end, DIGITS "/-") && strchr(DIGITS, word.end[-1]);
}

static bool is_cpu(struct word word)
{
	return *word.start == '[' && word.end[-1] == ']' &&
	       is_made_of(word.start + 1, word.end - 1, DIGITS "-");
}

static bool is_time(struct word word)
{
	const char *point = word.start + strspn(word.start, DIGITS);

	return point > word.start && *point == '.' && word.end[-1] == ':' &&
	       is_made_of(point + 1, word.end - 1, DIGITS);
}

static uint64_t parse_time(struct word word)
{
	char *digit;
	uint64_t time_ns = strtoull(word.start, &digit, 10) * NS_PER_S;

	for (uint64_t worth = NS_PER_S / 10; *++digit != ':'; worth /= 10)
		time_ns += worth * (*digit - '0');
	return time_ns;
}

static size_t split(char *line, struct word words[HEADING_MAX_WORDS])
{
	size_t count = 0;

	while (count < HEADING_MAX_WORDS && *(line += strspn(line, BLANKS))) {
		words[count].start = line;
		words[count++].end = line += strcspn(line, BLANKS);
	}
	return count;
}

/*
 * A thread's name can have blanks and digits, so we find the time, or else the event, and read
 * outwards from there. Returns the index of that word, or count if there is neither.
 */
static size_t find_anchor(const struct word *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (is_time(words[i]))
			return i;
	for (size_t i = 1; i < count; i++)
		if (words[i].end[-1] == ':' && (is_id(words[i - 1]) || is_cpu(words[i - 1])))
			return i;
	return count;
}

bool perf_parse_heading(char *line, struct perf_heading *heading)
{
	struct word words[HEADING_MAX_WORDS];
	size_t count = split(line, words), after = find_anchor(words, count), before = after;
	char *nothing = line + strlen(line);

	*heading = (struct perf_heading){ nothing, nothing, nothing, .pid = -1 };
	heading->has_time = after < count && is_time(words[after]);
	if (heading->has_time) {
		heading->time_ns = parse_time(words[after++]);
		if (after < count && is_number(words[after]) &&
		    (after + 1 == count || words[after + 1].end[-1] == ':'))
			heading->period = strtoull(words[after++].start, NULL, 10);
	} else if (after < count && before > 2 && is_number(words[before - 1]) &&
		   (is_id(words[before - 2]) || is_cpu(words[before - 2]))) {
		heading->period = strtoull(words[--before].start, NULL, 10);
	}
	before -= before && is_cpu(words[before - 1]);
	if (before && is_id(words[before - 1])) {
		struct word id = words[--before];

		if (memchr(id.start, '/', id.end - id.start))
			heading->pid = strtoll(id.start, NULL, 10);
	} else if (!heading->has_time) {
		return false;
	}
	if (after < count && words[after].end[-1] == ':') {
		heading->event = words[after].start;
		words[after++].end[-1] = '\0';
	}
	if (after < count)
		heading->rest = words[after].start;
	if (before) {
		heading->comm = words[0].start;
		*words[before - 1].end = '\0';
	}
	return true;
}

/* Cuts off the last words if they are in parentheses. A path has its own, as in "(deleted)". */
static char *cut_module(char *start, char *end)
{
	size_t depth = 0;

	for (char *at = end; end > start && end[-1] == ')' && at > start;) {
		at--;
		depth += (*at == ')') - (*at == '(');
		if (depth)
			continue;
		if (at > start && at[-1] != ' ')
			break;
		end[-1] = '\0';
		*(at > start ? at - 1 : at) = '\0';
		return at + 1;
	}
	return end;
}

bool perf_parse_frame(char *line, struct perf_frame *frame)
{
	char *address = line + strspn(line, BLANKS), *symbol = address + strcspn(address, BLANKS);
	char *end = symbol + strlen(symbol);

	if (!is_made_of(address, symbol, HEX_DIGITS))
		return false;
	frame->address = strtoull(address, NULL, 16);
	while (end > symbol && strchr(BLANKS, end[-1]))
		*--end = '\0';
	frame->symbol = symbol + strspn(symbol, BLANKS);
	frame->module = cut_module(frame->symbol, end);
	char *offset = strrchr(frame->symbol, '+');

	if (offset && after_prefix(offset, "+0x") && !offset[3 + strspn(offset + 3, HEX_DIGITS)])
		*offset = '\0';
	return true;
}
