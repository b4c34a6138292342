#include "format/text/comparison.h"

#include <math.h>

#include "format/text/table.h"

#define USUAL_ROWS 10

/* An amount of a change, with its unit: 250 ms/s, 1,200/s, 12.5%. */
static struct short_text amount_text(const struct comparison *comparison, const char *unit,
				     double amount)
{
	const char *per = comparison->basis == BASIS_SECOND ? "/s" : "";
	struct short_text text;

	if (comparison->basis == BASIS_SHARE)
		snprintf(text.text, sizeof(text.text), "%.1f%%", amount);
	else if (!streq(unit, UNIT_COUNT))
		snprintf(text.text, sizeof(text.text), "%.40s%s",
			 amount ? format_amount(unit, (wide_int)amount).text : "0", per);
	else if (*per && amount < 100)
		snprintf(text.text, sizeof(text.text), "%.1f%s", amount, per);
	else
		snprintf(text.text, sizeof(text.text), "%.56s%s",
			 format_count((wide_int)(amount + 0.5)).text, per);
	return text;
}

struct short_text change_text(struct change change)
{
	double percent = change_percent(change);
	struct short_text text;

	if (!percent)
		return (struct short_text){ "0%" };
	if (!change.amounts[SIDE_BASE])
		return (struct short_text){ "new" };
	if (!change.amounts[SIDE_NEW])
		return (struct short_text){ "gone" };
	snprintf(text.text, sizeof(text.text), "%+.*f%%", fabs(percent) < 99.95, percent);
	return text;
}

static void add_verdict(struct table *table, struct change change)
{
	table_add(table, "%s%s", change_text(change).text,
		  change.is_noise && change_delta(change) ? " (noise)" : "");
}

static void add_change(struct table *table, const struct comparison *comparison, const char *unit,
		       struct change change)
{
	table_add(table, "%s", amount_text(comparison, unit, change.amounts[SIDE_BASE]).text);
	table_add(table, "%s", amount_text(comparison, unit, change.amounts[SIDE_NEW]).text);
	add_verdict(table, change);
}

static void write_rest(const struct page *page, size_t count)
{
	if (count)
		page_print(page, TONE_FAINT, "  (%s more; --rows shows them)\n",
			   format_count(count).text);
}

static void add_columns(struct table *table, const char *subject)
{
	table_add_column(table, "base", true);
	table_add_column(table, "new", true);
	table_add_column(table, "change", true);
	table_add_column(table, "of", false);
	table_add_column(table, subject, false);
}

/* sign is 1 for those that grew, and -1 for those that shrank. */
static void write_functions(const struct page *page, const struct comparison *comparison, int sign)
{
	/* A few changes within noise are shown too, to give an idea of its size. */
	static const size_t usual_lines[FINDING_COUNT] = { 8, 5, 2 };
	CLEANUP(table_free) struct table table = { 0 };
	size_t lines[FINDING_COUNT] = { 0 }, shown = 0, rest = 0;

	add_columns(&table, "function");
	vec_each(&comparison->functions, function) {
		enum finding finding = function_finding(function);
		struct change change = finding == FOUND_IN_TOTAL ? function->total : function->self;

		if (sign * change_delta(change) <= 0)
			continue;
		if (page->style->max_rows ? shown == page->style->max_rows :
					    lines[finding]++ >= usual_lines[finding]) {
			rest++;
			continue;
		}
		AUTO_FREE char *label = comparison_function_label(comparison, function);

		add_change(&table, comparison, report_weight_unit(page->report), change);
		table_add(&table, "%s", finding == FOUND_IN_TOTAL ? "total" : "self");
		table_add(&table, "%s", label);
		shown++;
	}
	if (!shown)
		return;
	page_print(page, TONE_HEADING, "\n%s\n", sign > 0 ? "Grew" : "Shrank");
	table_write(&table, page);
	write_rest(page, rest);
}

static void add_figures(struct table *table, const struct page *page, const struct row_change *row)
{
	for (int i = 0; i < FIGURE_COUNT && row_change_has_figures(row); i++) {
		for (int side = 0; side < SIDE_COUNT; side++)
			table_add(table, "%s",
				  page_amount(page, (wide_int)row->figures[i].amounts[side]).text);
		add_verdict(table, row->figures[i]);
		table_add(table, "%s", figure_names[i]);
		table_add(table, "%s", "");
	}
}

static void write_rows(const struct page *page, const struct comparison *comparison)
{
	const struct report *joint = page->report;
	size_t shown = MIN(comparison->rows.count, page->style->max_rows ?: USUAL_ROWS);
	CLEANUP(table_free) struct table table = { 0 };

	add_columns(&table, "name");
	for (size_t i = 0; i < shown; i++) {
		const struct row_change *row = &comparison->rows.items[i];
		AUTO_FREE char *label = row_label(joint, report_row_id(joint, row->row),
						  joint->key_names.count - 1);

		add_change(&table, comparison, UNIT_COUNT, row->count);
		table_add(&table, "count");
		table_add(&table, "%s", label);
		add_figures(&table, page, row);
	}
	putc('\n', page->out);
	table_write(&table, page);
	write_rest(page, comparison->rows.count - shown);
}

static void write_run(const struct page *page, const char *lead, const struct report *report)
{
	AUTO_FREE char *title = report_title(report);

	page_print(page, TONE_HEADING, "%s", lead);
	page_name(page, TONE_HEADING, title, page_room(page, strlen(lead)));
	putc('\n', page->out);
}

int text_write_comparison(const struct comparison *comparison, const struct output_style *style,
			  FILE *out)
{
	static const char *const bases[] = { [BASIS_SECOND] = "per second of each run",
					     [BASIS_RUN] = "the totals of each run",
					     [BASIS_SHARE] = "shares of each run" };
	const struct page page = { comparison->joint, style, out };
	const char *unit = report_weight_unit(comparison->joint);
	struct change total = comparison->total;

	write_run(&page, "Base: ", comparison->reports[SIDE_BASE]);
	write_run(&page, "New:  ", comparison->reports[SIDE_NEW]);
	fprintf(out, "Amounts are %s", bases[comparison->basis]);
	if (comparison->basis != BASIS_SHARE)
		fprintf(out, ". In all: %s -> %s, %s%s",
			amount_text(comparison, unit, total.amounts[SIDE_BASE]).text,
			amount_text(comparison, unit, total.amounts[SIDE_NEW]).text,
			change_text(total).text, total.is_noise ? " (noise)" : "");
	putc('\n', out);
	if (comparison->rows.count)
		write_rows(&page, comparison);
	write_functions(&page, comparison, 1);
	write_functions(&page, comparison, -1);
	for (int side = 0; side < SIDE_COUNT; side++) {
		page_print(&page, TONE_HEADING, "\n%s\n", side == SIDE_BASE ? "Base" : "New");
		text_write_health(&(struct page){ comparison->reports[side], style, out });
	}
	return 0;
}
