/* A comparison of two runs, for people. */
#pragma once

#include "base/text.h"
#include "format/format.h"
#include "report/compare.h"

int text_write_comparison(const struct comparison *comparison, const struct output_style *style,
			  FILE *out);

/* +12.5%, new or gone. */
struct short_text change_text(struct change change);
