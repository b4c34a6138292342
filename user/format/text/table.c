#include "format/text/table.h"

#include <stdarg.h>

#define GAP_COLUMNS 2
#define COLUMN_MIN_WIDTH 8

void table_add_column(struct table *table, const char *heading, bool is_number)
{
	vec_push(&table->columns, { .is_number = is_number });
	table_add(table, "%s", heading);
}

void table_add(struct table *table, const char *format, ...)
{
	struct table_column *column =
		&table->columns.items[table->cells.count % table->columns.count];
	char text[16384];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	char *safe = text_printable(text);

	column->width = MAX(column->width, text_columns(safe));
	vec_push(&table->cells, safe);
}

void table_add_key_columns(struct table *table, const struct report *report)
{
	vec_each(&report->key_names, name)
		table_add_column(table, report_string(report, *name), false);
}

void table_add_keys(struct table *table, const struct report *report, const struct row_id *id)
{
	struct short_text buffer;

	for (size_t i = 0; i < report->key_names.count; i++)
		table_add(table, "%s",
			  id->flags & ROW_OTHER ? "[other]" :
						  key_text(report, id->keys[i], &buffer));
}

static void fit(struct table *table, size_t columns)
{
	for (;;) {
		struct table_column *widest = NULL;
		size_t total = 0;

		vec_each(&table->columns, column) {
			total += column->width + GAP_COLUMNS;
			if (!column->is_number && (!widest || column->width > widest->width))
				widest = column;
		}
		if (total <= columns || !widest || widest->width <= COLUMN_MIN_WIDTH)
			return;
		widest->width--;
	}
}

void table_write(struct table *table, const struct page *page)
{
	fit(table, page->style->columns);
	for (size_t i = 0, padding = 0; i < table->cells.count; i++) {
		const struct table_column *column = &table->columns.items[i % table->columns.count];
		AUTO_FREE char *text = text_fit(table->cells.items[i], column->width);
		size_t spare = column->width - MIN(column->width, text_columns(text));

		padding += GAP_COLUMNS + (column->is_number ? spare : 0);
		if (*text) {
			page_print(page, i < table->columns.count ? TONE_HEADING : TONE_PLAIN,
				   "%*s%s", (int)padding, "", text);
			padding = 0;
		}
		padding += column->is_number ? 0 : spare;
		if (column == vec_last(&table->columns)) {
			putc('\n', page->out);
			padding = 0;
		}
	}
}

void table_free(struct table *table)
{
	vec_free(&table->columns);
	string_vec_free(&table->cells);
}
