/* Held memory in text: a table of the stacks that hold most, and then the growing ones in full. */
#include "format/text/holdings.h"

#include "format/text/table.h"
#include "report/holdings.h"
#include "report/merge.h"
#include "report/samples.h"

#define ALLOCATED_TYPE "alloc_space"
#define USUAL_ROWS 10
#define USUAL_STACKS 3
#define LABEL_MAX_FRAMES 3

static uint64_t fact_of(const struct report *report, uint32_t row, const char *name)
{
	struct key fact = report_fact(report, row, FACTS_MEMORY, name);

	return fact.type == KEY_SIGNED && (int64_t)fact.bits > 0 ? fact.bits : 0;
}

static uint64_t held_after(const struct report *report, uint32_t row, int part)
{
	char name[16];

	snprintf(name, sizeof(name), MEMORY_HELD_FORMAT, part);
	return fact_of(report, row, name);
}

static bool has_only_allocated(const struct report *report)
{
	int type = report_find_sample_type(report, ALLOCATED_TYPE);

	if (type < 0 || report_has_rates(report) || report_total_weight(report) > 0)
		return false;
	vec_each(&report->rows, row)
		if (report_sample(report, row, type))
			return true;
	return false;
}

bool text_has_holdings(const struct report *report)
{
	if (has_only_allocated(report))
		return true;
	for (uint32_t row = 0; !report_has_rates(report) && row < report->rows.count; row++)
		if (held_after(report, row, MEMORY_HELD_COUNT))
			return streq(report_weight_unit(report), UNIT_BYTES);
	return false;
}

/* Whether at least half of the row's bytes are those of a fact. */
static bool is_mostly(const struct report *report, uint32_t row, const char *name)
{
	return fact_of(report, row, name) &&
	       2 * (double)fact_of(report, row, name) >= report_weight(report, row);
}

static struct short_text draw_curve(const struct report *report, uint32_t row)
{
	static const char *const bars[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	const size_t top_bar = ARRAY_SIZE(bars) - 1;
	struct short_text curve = { "" };
	double highest = 1;
	size_t length = 0;

	for (int part = 1; part <= MEMORY_HELD_COUNT; part++)
		highest = MAX(highest, (double)held_after(report, row, part));
	for (int part = 1; part <= MEMORY_HELD_COUNT; part++) {
		double level = (double)held_after(report, row, part);
		size_t bar = (size_t)(level / highest * (double)top_bar + 0.5);

		length += snprintf(curve.text + length, sizeof(curve.text) - length, "%s",
				   bars[MAX(bar, level > 0)]);
	}
	return curve;
}

static char *describe_trend(const struct report *report, uint32_t row)
{
	if (is_mostly(report, row, MEMORY_GROWING))
		return xasprintf("+%s/s", format_bytes(fact_of(report, row, MEMORY_RATE)).text);
	return xstrdup(is_mostly(report, row, MEMORY_STEADY) ? "steady" : "");
}

/* Whether a function is one of a standard library's containers, or their way to the allocator. */
static bool is_container_code(const char *function)
{
	static const char *const prefixes[] = { "std::",       "__gnu_cxx::", "alloc::", "core::",
						"hashbrown::", "__rust",      "__rdl_" };
	const char *name = function + strspn(function, "<&");

	/* A template's name can follow its return type. */
	name = after_prefix(name, "void ") ?: name;
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (after_prefix(name, prefixes[i]))
			return true;
	return false;
}

/* The frame that a reader would look for: a script's innermost, or else the program's. */
static size_t first_telling_frame(const struct report *report, struct stack stack)
{
	size_t first = 0;

	for (size_t i = 0; i < stack.depth; i++)
		if (report_frame(report, stack.frames[i])->language)
			return i;
	while (first < stack.depth &&
	       is_container_code(
		       report_string(report, report_frame(report, stack.frames[first])->function)))
		first++;
	return first < stack.depth ? first : 0;
}

static char *describe_stack(const struct report *report, const struct row_id *id)
{
	struct stack stack = report_stack(report, id->stack);
	size_t first = first_telling_frame(report, stack);
	char *text = xstrdup(stack.depth ? "" : row_stand_in(report, id));

	for (size_t i = first; i < MIN(stack.depth, first + LABEL_MAX_FRAMES); i++) {
		AUTO_FREE char *before = text;
		AUTO_FREE char *label = frame_label(report, report_frame(report, stack.frames[i]));

		text = xasprintf("%s%s%s", before, i > first ? " < " : "", label);
	}
	return text;
}

static bool differs_by_keys(const struct report *report, const u32_vec *rows)
{
	size_t size = report->key_names.count * sizeof(struct key);

	vec_each(rows, row)
		if (memcmp(report_row_id(report, *row)->keys,
			   report_row_id(report, rows->items[0])->keys, size) != 0)
			return true;
	return report->key_names.count > 1;
}

static void write_table(const struct page *page, const u32_vec *rows)
{
	const struct report *report = page->report;
	size_t shown = MIN(rows->count, page->style->max_rows ?: USUAL_ROWS);
	CLEANUP(table_free) struct table table = { 0 };
	bool has_keys = differs_by_keys(report, rows), has_errors = false;

	for (size_t i = 0; i < shown; i++)
		has_errors |= fact_of(report, rows->items[i], MEMORY_ERROR) > 0;
	table_add_column(&table, "held", true);
	if (has_errors)
		table_add_column(&table, "error", true);
	table_add_column(&table, "blocks", true);
	table_add_column(&table, "history", true);
	table_add_column(&table, "trend", true);
	if (has_keys)
		table_add_key_columns(&table, report);
	table_add_column(&table, "allocated by", false);
	for (const uint32_t *row = rows->items; row < rows->items + shown; row++) {
		AUTO_FREE char *trend = describe_trend(report, *row);
		AUTO_FREE char *stack = describe_stack(report, report_row_id(report, *row));
		double bytes = report_weight(report, *row);

		table_add(&table, "%s", page_weight(page, bytes).text);
		uint64_t error = fact_of(report, *row, MEMORY_ERROR);

		if (has_errors && error)
			table_add(&table, "±%.0f%%", 100 * (double)error / MAX(bytes, 1));
		else if (has_errors)
			table_add(&table, "%s", "");
		table_add(&table, "%s", format_count(report->rows.items[*row].count).text);
		table_add(&table, "%s", draw_curve(report, *row).text);
		table_add(&table, "%s", trend);
		if (has_keys)
			table_add_keys(&table, report, report_row_id(report, *row));
		table_add(&table, "%s", stack);
	}
	putc('\n', page->out);
	table_write(&table, page);
	page_more(page, rows->count - shown, "stack");
}

static void write_stack(const struct page *page, uint32_t row)
{
	const struct report *report = page->report;
	uint64_t count = report->rows.items[row].count;

	page_print(page, TONE_HEADING, "\n%s in %s block%s",
		   page_weight(page, report_weight(report, row)).text, format_count(count).text,
		   plural(count));
	if (is_mostly(report, row, MEMORY_GROWING))
		page_print(page, TONE_WARNING, ", growing by %s a second",
			   format_bytes(fact_of(report, row, MEMORY_RATE)).text);
	putc('\n', page->out);
	page_backtrace(page, report_row_id(report, row), 0);
}

static void write_allocated(const struct page *page)
{
	CLEANUP(report_free_at)
	struct report *report = report_by_function(page->report, page->style->shows_plumbing);

	report_weigh_by(report, report_find_sample_type(report, ALLOCATED_TYPE));
	page_print(page, TONE_HEADING, "\nNothing is known to be held. These allocated %s:\n",
		   format_bytes((wide_int)report_total_weight(report)).text);
	text_write_profile(&(struct page){ report, page->style, page->out });
}

void text_write_holdings(const struct page *whole)
{
	if (has_only_allocated(whole->report)) {
		write_allocated(whole);
		return;
	}
	CLEANUP(report_free_at) struct report *report = report_new_like(whole->report);
	struct page page = { report, whole->style, whole->out };
	size_t shown = 0;

	report_merge(report, whole->report,
		     &(struct merge_options){ .drops_estimates = true,
					      .drops_plumbing = !whole->style->shows_plumbing });
	CLEANUP(u32_vec_free) u32_vec rows = report_sorted_rows(report);

	write_table(&page, &rows);
	vec_each(&rows, row)
		if (is_mostly(report, *row, MEMORY_GROWING) &&
		    shown++ < (whole->style->max_rows ?: USUAL_STACKS))
			write_stack(&page, *row);
	if (!shown && rows.count)
		write_stack(&page, rows.items[0]);
}
