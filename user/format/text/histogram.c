/* A histogram in text. Its lines are powers of two, or finer or coarser where that fits better. */
#include "bucket.h"
#include "format/text/text.h"

#define MAX_LINES 24
#define MIN_LINES 6
#define BAR_MAX_COLUMNS 40
/* At this level, a line is one power of two; each level below halves it, each above doubles it. */
#define OCTAVE_LEVEL 4

struct line {
	int group;
	wide_int low, high;
	uint64_t count;
};

typedef VEC(struct line) line_vec;

/* Buckets that are printed on one line get the same number. */
static int group_of(int index, int level)
{
	int magnitude = abs(index), group = magnitude;

	if (level && magnitude) {
		int octave = (int)log2_floor(bucket_low(magnitude));
		int sixteenths = 16 * octave + (int)((bucket_low(magnitude) << 4 >> octave) & 15);

		group = 1 + (sixteenths >> level);
	}
	return index < 0 ? -group : group;
}

static void make_lines(const struct summary *value, int level, line_vec *lines)
{
	const struct bucket *bucket = value->buckets.items;
	int first = bucket->index, last = vec_last(&value->buckets)->index;

	while (first > -BUCKET_MAX && group_of(first - 1, level) == group_of(first, level))
		first--;
	while (last < BUCKET_MAX && group_of(last + 1, level) == group_of(last, level))
		last++;
	lines->count = 0;
	for (int index = first; index <= last; index++) {
		if (!lines->count || vec_last(lines)->group != group_of(index, level))
			vec_push(lines,
				 { .group = group_of(index, level), .low = bucket_low(index) });
		vec_last(lines)->high = bucket_high(index);
		if (bucket <= vec_last(&value->buckets) && bucket->index == index)
			vec_last(lines)->count += bucket++->count;
	}
	/* A run of empty lines becomes one. */
	for (size_t i = lines->count; i-- > 1;) {
		if (!lines->items[i].count && !lines->items[i - 1].count) {
			lines->items[i - 1].high = lines->items[i].high;
			vec_remove(lines, i);
		}
	}
}

/* Large bounds are exact in binary prefixes, and much shorter. */
static struct short_text bound_text(const struct page *page, wide_int value)
{
	struct short_text text = page_amount(page, value);
	int steps = 0;

	for (; value && value % 1024 == 0 && steps < 6; value /= 1024)
		steps++;
	if (steps && streq(report_value_unit(page->report), UNIT_COUNT))
		snprintf(text.text, sizeof(text.text), "%.40s%ci", format_count(value).text,
			 " KMGTPE"[steps]);
	return text;
}

/* A range is closed at the end that is nearer to zero, which is the round number. */
static void range_text(const struct page *page, const struct line *line, char *text, size_t size)
{
	bool is_low_open = line->low < 0;
	bool is_high_open = line->high > 0;

	if (line->low == line->high)
		snprintf(text, size, "%s", page_amount(page, line->low).text);
	else
		snprintf(text, size, "%c%s, %s%c", is_low_open ? '(' : '[',
			 bound_text(page, line->low - is_low_open).text,
			 bound_text(page, line->high + is_high_open).text,
			 is_high_open ? ')' : ']');
}

void text_write_histogram(const struct page *page, const struct summary *value)
{
	line_vec lines = { 0 };
	int level = OCTAVE_LEVEL, range_width = 0;
	uint64_t largest = 1;
	char range[160];

	for (make_lines(value, level, &lines); lines.count < MIN_LINES && level > 0;)
		make_lines(value, --level, &lines);
	while (lines.count > MAX_LINES)
		make_lines(value, ++level, &lines);
	vec_each(&lines, line) {
		range_text(page, line, range, sizeof(range));
		range_width = MAX(range_width, (int)strlen(range));
		largest = MAX(largest, line->count);
	}
	int count_width = (int)strlen(format_count(largest).text);
	int bar_width = (int)MIN(page_room(page, range_width + count_width + 10), BAR_MAX_COLUMNS);

	vec_each(&lines, line) {
		int filled = (int)(((wide_int)line->count * bar_width + largest - 1) / largest);

		range_text(page, line, range, sizeof(range));
		fprintf(page->out, "    %*s  %*s |", range_width, range, count_width,
			format_count(line->count).text);
		for (int i = 0; i < bar_width; i++)
			putc(i < filled ? '#' : ' ', page->out);
		fputs("|\n", page->out);
	}
	vec_free(&lines);
}
