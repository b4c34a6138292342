/* A profile in text: who ran, the hottest functions, and the call tree. */
#include "output/text/table.h"
#include "report/merge.h"

#define USUAL_FUNCTIONS 15
#define USUAL_GROUPS 8

struct function_weight {
	uint32_t frame;
	uint32_t last_row; /* plus one; recursion counts a function once a stack */
	double self, total;
};

static int compare_functions(const void *left, const void *right)
{
	const struct function_weight *a = left, *b = right;

	return ORDER(b->self, a->self) ?: ORDER(b->total, a->total) ?: ORDER(a->frame, b->frame);
}

static void write_functions(const struct page *page, double total_weight)
{
	const struct report *report = page->report;
	VEC(struct function_weight) functions = { 0 };
	CLEANUP(table_free) struct table table = { 0 };

	vec_extend(&functions, intern_count(&report->frames));
	for (uint32_t row = 0; row < report->rows.count; row++) {
		struct stack stack = report_stack(report, report_row_id(report, row)->stack);
		double weight = report_weight(report, row);

		for (size_t i = 0; i < stack.depth; i++) {
			struct function_weight *function = &functions.items[stack.frames[i]];

			function->frame = stack.frames[i];
			function->self += i ? 0 : weight;
			function->total += function->last_row == row + 1 ? 0 : weight;
			function->last_row = row + 1;
		}
	}
	vec_sort(&functions, compare_functions);
	table_add_column(&table, "self", true);
	table_add_column(&table, "total", true);
	table_add_column(&table, "module", false);
	table_add_column(&table, "function", false);
	for (size_t i = 0; i < MIN(functions.count, page->style->max_rows ?: USUAL_FUNCTIONS);
	     i++) {
		const struct function_weight *function = &functions.items[i];
		const struct frame *frame = report_frame(report, function->frame);

		if (!function->last_row || (function->self <= 0 && !page->style->max_rows))
			break;
		AUTO_FREE char *label = frame_label(report, frame);

		table_add(&table, "%.1f%%", 100 * function->self / total_weight);
		table_add(&table, "%.1f%%", 100 * function->total / total_weight);
		table_add(&table, "%s", path_base(report_string(report, frame->module)));
		table_add(&table, "%s", label);
	}
	putc('\n', page->out);
	table_write(&table, page);
	vec_free(&functions);
}

static struct report *group_by(const struct report *report, bool (*keeps)(const char *key))
{
	struct report *groups = report_new_like(report);

	for (size_t i = groups->key_names.count; i--;)
		if (!keeps(report_string(groups, groups->key_names.items[i])))
			vec_remove(&groups->key_names, i);
	report_merge(groups, report,
		     &(struct merge_options){ .drops_stacks = true, .drops_slices = true });
	return groups;
}

static bool is_name(const char *key)
{
	return streq(key, "comm");
}

static bool is_not_pid(const char *key)
{
	return !streq(key, "pid");
}

static bool is_any(const char *key)
{
	return true;
}

static bool is_chosen(const char *key)
{
	return is_not_pid(key) && !is_name(key);
}

/* By all keys if that makes a short list. Otherwise by name, or by the keys that the user chose. */
static void write_groups(const struct page *page, double total_weight)
{
	size_t limit = page->style->max_rows ?: USUAL_GROUPS;
	CLEANUP(report_free_at) struct report *groups = group_by(page->report, is_any);
	CLEANUP(table_free) struct table table = { 0 };
	bool has_chosen = groups->key_names.count > 2;

	if (groups->rows.count < 2 && !has_chosen)
		return;
	if (groups->rows.count > limit) {
		report_free(groups);
		groups = group_by(page->report, has_chosen ? is_chosen : is_name);
	}
	CLEANUP(u32_vec_free) u32_vec rows = report_sorted_rows(groups);

	table_add_column(&table, "share", true);
	table_add_key_columns(&table, groups);
	for (size_t i = 0; i < MIN(rows.count, limit); i++) {
		table_add(&table, "%.1f%%",
			  100 * report_weight(groups, rows.items[i]) / total_weight);
		table_add_keys(&table, groups, report_row_id(groups, rows.items[i]));
	}
	putc('\n', page->out);
	table_write(&table, page);
	if (rows.count > limit)
		page_print(page, TONE_FAINT, "  (%zu more; --rows shows them)\n",
			   rows.count - limit);
}

void text_write_profile(const struct page *page)
{
	double total_weight = 0;

	for (uint32_t row = 0; row < page->report->rows.count; row++)
		total_weight += report_weight(page->report, row);
	if (total_weight <= 0)
		return;
	write_groups(page, total_weight);
	write_functions(page, total_weight);
	text_write_tree(page, total_weight);
}
