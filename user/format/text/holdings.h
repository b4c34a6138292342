/* The text for a report of held memory, which has the facts of report/holdings.h. */
#pragma once

#include "format/text/text.h"

bool text_has_holdings(const struct report *report);
void text_write_holdings(const struct page *page);
