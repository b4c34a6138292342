/* Counts and values in text: histograms when there are few rows, and otherwise a table. */
#include "format/text/table.h"
#include "report/samples.h"

#define USUAL_TABLE_ROWS 30
#define USUAL_STACK_ROWS 8
#define HISTOGRAM_MAX_ROWS 4
#define ROOMY_MIN_COLUMNS 140

static const char *partial_mark(const struct report *report, const struct row_id *id)
{
	return report_is_partial(report, id->name) ? " (partial)" : "";
}

/* "3 ENOENT, 1 EINTR" */
static char *errors_of(const struct report *report, const struct row *row)
{
	counter_vec errors = { 0 };
	char *text = xstrdup("");

	vec_each(&row->facts, fact)
		if (streq(report_string(report, fact->group), FACTS_ERRORS))
			vec_push(&errors, { fact->name, fact->value.bits });
	counters_sort(&errors);
	vec_each(&errors, error) {
		AUTO_FREE char *before = text;

		text = xasprintf("%s%s%s %s", before, *before ? ", " : "",
				 format_count(error->count).text,
				 report_string(report, error->name));
	}
	vec_free(&errors);
	return text;
}

/* What rows measure besides their counts and values, such as the bytes that calls moved. */
static bool is_further_type(const struct report *report, int type)
{
	return type != report->count_index && type != report->value_index;
}

static const char *type_name(const struct report *report, int type)
{
	return report_string(report, report->sample_types.items[type].name);
}

static struct short_text sample_text(const struct report *report, const struct row *row, int type)
{
	return format_amount(report_string(report, report->sample_types.items[type].unit),
			     report_sample(report, row, type));
}

static void write_further_samples(const struct page *page, const struct row *row)
{
	for (int type = 0; type < (int)page->report->sample_types.count; type++) {
		if (!is_further_type(page->report, type))
			continue;
		fputs("  ", page->out);
		page_name(page, TONE_PLAIN, type_name(page->report, type), page_room(page, 16));
		fprintf(page->out, " %s\n", sample_text(page->report, row, type).text);
	}
}

static void write_heading(const struct page *page, uint32_t index)
{
	const struct report *report = page->report;
	const struct row_id *id = report_row_id(report, index);
	AUTO_FREE char *label = row_label(report, id, report->key_names.count);
	AUTO_FREE char *heading = xasprintf("%s%s", label, partial_mark(report, id));

	putc('\n', page->out);
	page_name(page, TONE_HEADING, heading, page->style->columns);
	putc('\n', page->out);
}

static void write_figures(const struct page *page, const struct row *row)
{
	const struct summary *value = &row->value;
	const struct {
		const char *name;
		wide_int amount;
	} figures[] = {
		{ "sum", value->sum },
		{ "mean", value->sum / (wide_int)MAX(value->count, 1) },
		{ "min", value->min },
		{ "p50", summary_percentile(value, 50) },
		{ "p90", summary_percentile(value, 90) },
		{ "p99", summary_percentile(value, 99) },
		{ "max", value->max },
	};
	size_t used = fprintf(page->out, "  count %s", format_count(row->count).text);

	if (value->count != row->count && page->report->value_index >= 0)
		used += fprintf(page->out, " (%s null)",
				format_count(row->count - value->count).text);
	for (size_t i = 0; value->count && i < ARRAY_SIZE(figures); i++) {
		struct short_text amount = page_amount(page, figures[i].amount);

		if (used + strlen(figures[i].name) + strlen(amount.text) + 3 >
		    page->style->columns) {
			putc('\n', page->out);
			used = 0;
		}
		used += fprintf(page->out, "  %s %s", figures[i].name, amount.text);
	}
	putc('\n', page->out);
}

static void write_blocks(const struct page *page, const u32_vec *rows, size_t shown)
{
	for (size_t i = 0; i < shown; i++) {
		const struct row *row = &page->report->rows.items[rows->items[i]];
		AUTO_FREE char *errors = errors_of(page->report, row);

		write_heading(page, rows->items[i]);
		write_figures(page, row);
		write_further_samples(page, row);
		if (*errors)
			page_wrap(page, TONE_WARNING, "  errors ", errors);
		if (row->value.count && rows->count <= HISTOGRAM_MAX_ROWS)
			text_write_histogram(page, &row->value);
		page_stack(page, report_row_id(page->report, rows->items[i]), 6);
	}
}

/* Further sample types take room from the keys, so a narrow page omits rates and percentiles. */
static bool is_cramped(const struct page *page)
{
	return report_has_more_samples(page->report) && page->style->columns < ROOMY_MIN_COLUMNS;
}

static bool shows_figure(const struct page *page, size_t index, size_t count)
{
	return !is_cramped(page) || index == 0 || index == count - 1;
}

static void add_figures(struct table *table, const struct page *page, const struct summary *value)
{
	wide_int figures[] = { value->sum, summary_percentile(value, 50),
			       summary_percentile(value, 99), value->max };

	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		if (shows_figure(page, i, ARRAY_SIZE(figures)))
			table_add(table, "%s",
				  value->count ? page_amount(page, figures[i]).text : "null");
}

static void add_rate(struct table *table, double rate)
{
	if (rate < 100)
		table_add(table, "%.1f", rate);
	else
		table_add(table, "%s", format_count((wide_int)rate).text);
}

static void write_table(const struct page *page, const u32_vec *rows, size_t shown)
{
	static const char *const figure_names[] = { "sum", "p50", "p99", "max" };
	const struct report *report = page->report;
	CLEANUP(table_free) struct table table = { 0 };
	double seconds = (double)MAX(report->duration_ns, 1) / NS_PER_S;
	bool has_errors = report_has_trait(report, TRAIT_ERRORS);
	bool has_values = report->value_index >= 0;
	bool has_rates =
		report_has_rates(report) && (has_errors || !has_values) && !is_cramped(page);

	table_add_column(&table, "count", true);
	if (has_rates)
		table_add_column(&table, "per s", true);
	for (size_t i = 0; has_values && i < ARRAY_SIZE(figure_names); i++)
		if (shows_figure(page, i, ARRAY_SIZE(figure_names)))
			table_add_column(&table, figure_names[i], true);
	for (int type = 0; type < (int)report->sample_types.count; type++)
		if (is_further_type(report, type))
			table_add_column(&table, type_name(report, type), true);
	table_add_column(&table, "name", false);
	table_add_key_columns(&table, report);
	if (has_errors)
		table_add_column(&table, "errors", false);
	for (size_t i = 0; i < shown; i++) {
		const struct row_id *id = report_row_id(report, rows->items[i]);
		const struct row *row = &report->rows.items[rows->items[i]];

		AUTO_FREE char *errors = errors_of(report, row);

		table_add(&table, "%s", format_count(row->count).text);
		if (has_rates)
			add_rate(&table, (double)row->count / seconds);
		if (has_values)
			add_figures(&table, page, &row->value);
		for (int type = 0; type < (int)report->sample_types.count; type++)
			if (is_further_type(report, type))
				table_add(&table, "%s", sample_text(report, row, type).text);
		table_add(&table, "%s%s", report_string(report, id->name),
			  partial_mark(report, id));
		table_add_keys(&table, report, id);
		if (has_errors)
			table_add(&table, "%s", errors);
	}
	putc('\n', page->out);
	table_write(&table, page);
}

static void write_overall(const struct page *page)
{
	struct row all = { 0 };

	vec_each(&page->report->rows, row) {
		all.count += row->count;
		summary_add(&all.value, &row->value);
	}
	if (all.value.count) {
		page_print(page, TONE_HEADING, "\nAll rows\n");
		write_figures(page, &all);
		text_write_histogram(page, &all.value);
	}
	summary_free(&all.value);
}

void text_write_values(const struct page *page)
{
	const struct report *report = page->report;
	CLEANUP(u32_vec_free) u32_vec rows = report_sorted_rows(report);
	bool has_stacks = report_has_stacks(report);
	size_t shown = MIN(rows.count, page->style->max_rows ?:
					       has_stacks    ? USUAL_STACK_ROWS :
							       USUAL_TABLE_ROWS);

	if (has_stacks || (report->value_index >= 0 && rows.count <= HISTOGRAM_MAX_ROWS))
		write_blocks(page, &rows, shown);
	else
		write_table(page, &rows, shown);
	if (shown < rows.count)
		page_print(page, TONE_FAINT, "  (%s more rows; --rows shows them)\n",
			   format_count(rows.count - shown).text);
	if (rows.count > HISTOGRAM_MAX_ROWS)
		write_overall(page);
}
