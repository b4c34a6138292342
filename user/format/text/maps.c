#include "format/text/maps.h"

#include "bucket.h"
#include "report/view.h"

#define BAR_COLUMNS 52
/* All negative values, zero, and each power of two. */
#define HIST_LINES 66

/* The rows of one key. Only lhist has more than one. */
struct entry {
	const struct row_id *id;
	wide_int figure; /* what entries are sorted by */
	const struct row *row;
	u64_vec lines;
};

typedef VEC(struct entry) entry_vec;

static wide_int figure_of(enum aggregate aggregate, const struct row *row)
{
	const struct summary *value = &row->value;

	switch (aggregate) {
	case AGGREGATE_SUM:
		return value->sum;
	case AGGREGATE_AVG:
	case AGGREGATE_STATS:
		return value->sum / (wide_int)MAX(value->count, 1);
	case AGGREGATE_MIN:
		return value->min;
	case AGGREGATE_MAX:
		return value->max;
	default:
		return row->count;
	}
}

static void add_lines(const struct oneliner_map *map, const struct report *report, uint32_t index,
		      struct entry *entry)
{
	const struct row *row = &report->rows.items[index];

	if (map->aggregate == AGGREGATE_HIST) {
		vec_extend(&entry->lines, HIST_LINES);
		vec_each(&row->value.buckets, bucket)
			entry->lines.items[bucket->index <= 0 ?
						   !bucket->index :
						   2 + log2_floor(bucket_low(bucket->index))] +=
				bucket->count;
	} else if (map->aggregate == AGGREGATE_LHIST) {
		vec_extend(&entry->lines, oneliner_lines(map) + 2);
		entry->lines.items[MIN(
			report_row_id(report, index)->keys[report->key_names.count - 1].bits,
			entry->lines.count - 1)] += row->value.count;
	}
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return ORDER(a->figure, b->figure) ?: ORDER(a->row, b->row);
}

static void make_entries(const struct oneliner_map *map, const struct report *report,
			 entry_vec *entries)
{
	size_t key_count = report->key_names.count - (map->aggregate == AGGREGATE_LHIST);
	CLEANUP(interner_free) struct interner seen = { 0 };

	for (uint32_t index = 0; index < report->rows.count; index++) {
		const struct row_id *id = report_row_id(report, index);
		const struct row *row = &report->rows.items[index];

		if (map->aggregate != AGGREGATE_COUNT && !row->value.count)
			continue;
		uint32_t entry = intern(
			&seen, id, offsetof(struct row_id, keys) + key_count * sizeof(struct key));

		vec_extend(entries, entry + 1);
		entries->items[entry].id = id;
		entries->items[entry].row = row;
		entries->items[entry].figure += figure_of(map->aggregate, row);
		add_lines(map, report, index, &entries->items[entry]);
	}
	vec_sort(entries, compare_entries);
}

static void write_stack(const struct report *report, const struct row_id *id, bool wants_kernel,
			FILE *out)
{
	struct stack stack = report_stack(report, id->stack);
	bool is_empty = true;

	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = report_frame(report, stack.frames[i]);
		AUTO_FREE char *label = frame_label(report, frame), *safe = text_printable(label);

		if ((frame->kind == FRAME_KERNEL) == wants_kernel) {
			fprintf(out, "\n    %s", safe);
			is_empty = false;
		}
	}
	if (!wants_kernel && id->cut_reason)
		fputs("\n    [incomplete]", out);
	fputs(is_empty ? "" : "\n", out);
}

static void write_key(const struct oneliner_map *map, const struct report *report,
		      const struct row_id *id, FILE *out)
{
	const struct key *key = id->keys;
	struct short_text buffer;

	fputs(map->name, out);
	for (const char *letter = map->shape; *letter; letter++) {
		fputs(letter == map->shape ? "[" : ", ", out);
		if (*letter != 'e') {
			write_stack(report, id, *letter == 'k', out);
			continue;
		}
		AUTO_FREE char *safe = text_printable(
			id->flags & ROW_OTHER ? "[other]" : key_text(report, *key++, &buffer));

		fputs(safe, out);
	}
	fputs(*map->shape ? "]: " : ": ", out);
}

static struct short_text bound_text(wide_int value)
{
	int steps = 0;

	for (; value && value % 1024 == 0 && steps < 6; value /= 1024)
		steps++;
	struct short_text text;

	snprintf(text.text, sizeof(text.text), "%.40s%.*s", format_integer(value).text, steps > 0,
		 &" KMGTPE"[steps]);
	return text;
}

static char *line_label(const struct oneliner_map *map, size_t line)
{
	bool is_linear = map->aggregate == AGGREGATE_LHIST;

	if (!line)
		return xasprintf("(..., %s)", bound_text(is_linear ? map->low : 0).text);
	if (is_linear && line > (size_t)oneliner_lines(map))
		return xasprintf("[%s, ...)", bound_text(map->high).text);
	if (!is_linear && line <= 2)
		return xasprintf("[%zu]", line - 1);
	wide_int low =
		is_linear ? map->low + (wide_int)(line - 1) * map->step : (wide_int)1 << (line - 2);

	return xasprintf("[%s, %s)", bound_text(low).text,
			 bound_text(is_linear ? MIN(low + map->step, map->high) : 2 * low).text);
}

static void write_lines(const struct oneliner_map *map, const u64_vec *lines, FILE *out)
{
	size_t first = lines->count, end = 0;
	uint64_t largest = 1;

	for (size_t i = 0; i < lines->count; i++) {
		first = lines->items[i] ? MIN(first, i) : first;
		end = lines->items[i] ? i + 1 : end;
		largest = MAX(largest, lines->items[i]);
	}
	for (size_t i = first; i < end; i++) {
		AUTO_FREE char *label = line_label(map, i);
		char bar[BAR_COLUMNS + 1] = "";

		memset(bar, '@', (size_t)((wide_int)lines->items[i] * BAR_COLUMNS / largest));
		fprintf(out, "\n%-16s%8s |%-*s|", label, format_integer(lines->items[i]).text,
			BAR_COLUMNS, bar);
	}
	fputs("\n\n", out);
}

void map_write(const struct oneliner_map *map, const struct report *report, size_t top_count,
	       FILE *out)
{
	entry_vec entries = { 0 };

	make_entries(map, report, &entries);
	vec_each(&entries, entry) {
		const struct summary *value = &entry->row->value;

		if (top_count && (size_t)(vec_last(&entries) - entry) >= top_count) {
			vec_free(&entry->lines);
			continue;
		}
		write_key(map, report, entry->id, out);
		if (entry->lines.count)
			write_lines(map, &entry->lines, out);
		else if (map->aggregate == AGGREGATE_STATS)
			fprintf(out, "count %s, average %s, total %s\n",
				format_integer(value->count).text,
				format_integer(entry->figure).text,
				format_integer(value->sum).text);
		else
			fprintf(out, "%s\n", format_integer(entry->figure).text);
		vec_free(&entry->lines);
	}
	if (entries.count && map->aggregate < AGGREGATE_HIST)
		putc('\n', out);
	vec_free(&entries);
}
