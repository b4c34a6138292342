/* The self weight and the total weight of each function in a report. */
#pragma once

#include "report/report.h"

struct function_weight {
	double self, total; /* a recursive function counts once in each stack */
	uint32_t frame;
	uint32_t last_row; /* the last row that has it, plus one; 0 if none has */
};

typedef VEC(struct function_weight) function_weights;

/* By frame id, for a report with one frame a function. keeps may be NULL. */
function_weights report_function_weights(const struct report *report, row_filter keeps,
					 void *context);
