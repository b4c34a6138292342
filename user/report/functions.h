/* What each function of a report weighs, by itself and with all that it calls. */
#pragma once

#include "report/report.h"

struct function_weight {
	double self, total; /* recursion counts a function once a stack */
	uint32_t frame;
	uint32_t last_row; /* plus one; 0 if it is in none */
};

typedef VEC(struct function_weight) function_weights;

/* By frame id, for a report with one frame a function. keeps may be NULL. */
function_weights report_function_weights(const struct report *report, row_filter keeps,
					 void *context);
