/* A comparison of two runs, for people. */
#pragma once

#include "base/text.h"
#include "output/format.h"
#include "report/compare.h"

int text_write_comparison(const struct comparison *comparison, const struct output_style *style,
			  FILE *out);

/* An amount of a change of weights, with its unit: 250 ms/s, 1,200/s, 12.5%. */
struct short_text comparison_amount(const struct comparison *comparison, double amount);
/* +12.5%, new or gone. */
struct short_text change_text(struct change change);
