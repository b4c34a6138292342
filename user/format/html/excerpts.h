/* The text of a report's hottest source lines. page/sources.js is the reader. */
#pragma once

#include "format/format.h"

/* A JSON array, with an object for each file that could be read. */
void page_excerpts_write(const struct report *report, const struct source_opener *opener,
			 FILE *out);
