/* A profile in text: who ran, the hottest functions, and the call tree. */
#include "format/text/table.h"
#include "report/functions.h"
#include "report/merge.h"

#define USUAL_FUNCTIONS 15
#define USUAL_GROUPS 8

static int compare_functions(const void *left, const void *right)
{
	const struct function_weight *a = left, *b = right;

	return ORDER(b->self, a->self) ?: ORDER(b->total, a->total) ?: ORDER(a->frame, b->frame);
}

static void write_functions(const struct page *page, double total_weight)
{
	const struct report *report = page->report;
	function_weights functions = report_function_weights(report, NULL, NULL);
	CLEANUP(table_free) struct table table = { 0 };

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
	bool has_chosen = false;

	vec_each(&groups->key_names, name)
		has_chosen |= is_chosen(report_string(groups, *name));

	if (groups->rows.count < 2 && !has_chosen)
		return;
	if (groups->rows.count > limit) {
		report_free(groups);
		groups = group_by(page->report, has_chosen ? is_chosen : is_name);
	}
	CLEANUP(u32_vec_free) u32_vec rows = report_sorted_rows(groups);

	table_add_column(&table, "share", true);
	if (report_is_of_waits(groups))
		table_add_column(&table, "time", true);
	table_add_key_columns(&table, groups);
	for (size_t i = 0; i < MIN(rows.count, limit); i++) {
		table_add(&table, "%.1f%%",
			  100 * report_weight(groups, rows.items[i]) / total_weight);
		if (report_is_of_waits(groups))
			table_add(
				&table, "%s",
				format_duration(groups->rows.items[rows.items[i]].value.sum).text);
		table_add_keys(&table, groups, report_row_id(groups, rows.items[i]));
	}
	putc('\n', page->out);
	table_write(&table, page);
	if (rows.count > limit)
		page_print(page, TONE_FAINT, "  (%zu more; --rows shows them)\n",
			   rows.count - limit);
}

/* Every wait ends in the same few functions of the kernel, so its state stands in for those. */
static void write_waits(const struct page *page, double total_weight)
{
	CLEANUP(report_free_at) struct report *states = report_new_like(page->report);
	CLEANUP(u32_vec_free) u32_vec frames = { 0 };
	const struct report *report = page->report;

	states->key_names.count = 0;
	for (uint32_t row = 0; row < report->rows.count; row++) {
		const struct row_id *from = report_row_id(report, row);
		struct stack stack = report_stack(report, from->stack);
		struct short_text buffer;
		AUTO_FREE char *label = xasprintf("[%s%s]", page_key(page, row, "state", &buffer),
						  stack.depth ? "" : ", no stack");
		struct frame frame = { .function = report_add_string(states, label),
				       .kind = FRAME_KERNEL };
		size_t first = 0;

		while (first < stack.depth &&
		       report_frame(report, stack.frames[first])->kind == FRAME_KERNEL)
			first++;
		frames.count = 0;
		vec_push(&frames, report_add_frame(states, &frame));
		for (size_t i = first < stack.depth ? first : 0; i < stack.depth; i++) {
			frame = report_import_frame(states, report, stack.frames[i]);
			vec_push(&frames, report_add_frame(states, &frame));
		}
		struct row_id id = { .stack = report_add_stack(states, &frames),
				     .cut_reason = report_import_string(states, report,
									from->cut_reason) };
		uint32_t to = report_add_row(states, &id);

		summary_add(&states->rows.items[to].value, &report->rows.items[row].value);
	}
	text_write_tree(&(struct page){ states, page->style, page->out }, total_weight);
}

void text_write_profile(const struct page *page)
{
	double total_weight = report_total_weight(page->report);

	if (total_weight <= 0)
		return;
	write_groups(page, total_weight);
	if (report_is_of_waits(page->report)) {
		write_waits(page, total_weight);
		return;
	}
	write_functions(page, total_weight);
	text_write_tree(page, total_weight);
}
