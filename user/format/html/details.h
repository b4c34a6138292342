/*
 * What the page says of single rows besides their amounts: what a thread is doing, what a wait was
 * for and who ended it, and how held memory has grown. The words are those of the text report.
 */
#pragma once

#include "format/html/stacks.h"

/* Writes members of a JSON object, each after a comma. Rows are listed in their packed order. */
void page_details_write(const struct report *report, const struct page_stacks *stacks, FILE *out);
