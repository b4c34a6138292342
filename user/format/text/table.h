/* Columns of text that are as wide as their contents, and narrow where the page is. */
#pragma once

#include "format/text/text.h"

struct table_column {
	bool is_number; /* aligned to the right, and never shortened */
	size_t width;
};

/* Zeroed, it is empty. Add all columns, then the cells row by row. */
struct table {
	VEC(struct table_column) columns;
	string_vec cells; /* the headings come first */
};

void table_add_column(struct table *table, const char *heading, bool is_number);
void table_add(struct table *table, const char *format, ...) PRINTF(2);
/* The same for a row's keys. */
void table_add_key_columns(struct table *table, const struct report *report);
void table_add_keys(struct table *table, const struct report *report, const struct row_id *id);

void table_write(struct table *table, const struct page *page);
void table_free(struct table *table);
