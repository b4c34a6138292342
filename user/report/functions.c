#include "report/functions.h"

#include "report/view.h"

function_weights report_function_weights(const struct report *report, row_filter keeps,
					 void *context)
{
	function_weights functions = { 0 };

	for (uint32_t frame = 0; frame < intern_count(&report->frames); frame++)
		vec_push(&functions, { .frame = frame });
	for (uint32_t row = 0; functions.count && row < report->rows.count; row++) {
		struct stack stack = report_stack(report, report_row_id(report, row)->stack);
		double weight = report_weight(report, row);

		if (keeps && !keeps(context, report, row))
			continue;
		for (size_t i = 0; i < stack.depth; i++) {
			struct function_weight *function = &functions.items[stack.frames[i]];

			function->self += i ? 0 : weight;
			function->total += function->last_row == row + 1 ? 0 : weight;
			function->last_row = row + 1;
		}
	}
	return functions;
}
