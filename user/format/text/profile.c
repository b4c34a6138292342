/* A profile in text: who ran, the hottest functions, and the call tree. */
#include "format/text/processes.h"
#include "format/text/table.h"
#include "format/text/waits.h"
#include "report/functions.h"
#include "report/merge.h"
#include "report/waits.h"

#define USUAL_FUNCTIONS 15
#define USUAL_GROUPS 8
/* What the other columns of the table of groups usually take. */
#define GROUP_COLUMNS 36
#define STATE_COLUMNS 18

static int compare_functions(const void *left, const void *right)
{
	const struct function_weight *a = left, *b = right;

	return ORDER(b->self, a->self) ?: ORDER(b->total, a->total) ?: ORDER(a->frame, b->frame);
}

/* Samples say only shares; anything else that is measured is worth giving in its unit. */
static bool shows_amounts(const struct report *report)
{
	return !report_has_trait(report, TRAIT_SAMPLED);
}

static const char *amount_heading(const struct report *report)
{
	const char *unit = report_weight_unit(report);

	if (streq(unit, UNIT_NANOSECONDS))
		return "time";
	return streq(unit, UNIT_BYTES) ? "size" : "amount";
}

static void write_functions(const struct page *page, double total_weight)
{
	const struct report *report = page->report;
	function_weights functions = report_function_weights(report, NULL, NULL);
	CLEANUP(table_free) struct table table = { 0 };
	size_t listed = 0, limit = page->style->max_rows ?: USUAL_FUNCTIONS;

	vec_sort(&functions, compare_functions);
	table_add_column(&table, "self", true);
	table_add_column(&table, "total", true);
	if (shows_amounts(report))
		table_add_column(&table, amount_heading(report), true);
	table_add_column(&table, "module", false);
	table_add_column(&table, "function", false);
	vec_each(&functions, function) {
		const struct frame *frame = report_frame(report, function->frame);

		if ((page->style->max_rows ? function->total : function->self) <= 0 ||
		    listed++ >= limit)
			continue;
		AUTO_FREE char *label = frame_label(report, frame);

		table_add(&table, "%.1f%%", 100 * function->self / total_weight);
		table_add(&table, "%.1f%%", 100 * function->total / total_weight);
		if (shows_amounts(report))
			table_add(&table, "%s", page_weight(page, function->self).text);
		table_add(&table, "%s", path_base(report_string(report, frame->module)));
		table_add(&table, "%s", label);
	}
	putc('\n', page->out);
	table_write(&table, page);
	page_more(page, listed - MIN(listed, limit), "function");
	vec_free(&functions);
}

static struct report *group_by(const struct report *report, bool (*keeps)(const char *key))
{
	struct report *groups = report_new_like(report);

	for (size_t i = groups->key_names.count; i--;)
		if (!keeps(report_string(groups, groups->key_names.items[i])))
			vec_remove(&groups->key_names, i);
	report_merge(groups, report,
		     &(struct merge_options){
			     .drops_stacks = true, .drops_slices = true, .drops_estimates = true });
	return groups;
}

static bool is_comm(const char *key)
{
	return streq(key, "comm");
}

static bool is_any(const char *key)
{
	return true;
}

/* Every profile is grouped by pid and comm. */
static bool is_extra(const char *key)
{
	return !streq(key, "pid") && !is_comm(key);
}

/* Whether some processes have the same name, so that only their command lines tell them apart. */
static bool has_namesakes(const struct report *groups)
{
	int pid = report_key_index(groups, "pid"), comm = report_key_index(groups, "comm");
	CLEANUP(interner_free) struct interner names = { 0 }, pairs = { 0 };

	if (pid < 0 || comm < 0 || report_key_index(groups, "cmdline") >= 0)
		return false;
	for (uint32_t row = 0; row < groups->rows.count; row++) {
		const struct key *keys = report_row_id(groups, row)->keys;

		intern(&names, &keys[comm], sizeof(*keys));
		intern(&pairs, (struct key[]){ keys[comm], keys[pid] }, 2 * sizeof(*keys));
	}
	return intern_count(&pairs) > intern_count(&names);
}

static void write_group_table(const struct page *page, const struct report *groups, size_t limit,
			      double total_weight)
{
	CLEANUP(process_names_free) struct process_names names = { 0 };
	size_t room = page_room(page, GROUP_COLUMNS + (shows_amounts(groups) ? STATE_COLUMNS : 0));
	int pid = report_key_index(groups, "pid");
	CLEANUP(u32_vec_free) u32_vec rows = report_sorted_rows(groups);
	CLEANUP(table_free) struct table table = { 0 };

	table_add_column(&table, "share", true);
	if (shows_amounts(groups))
		table_add_column(&table, amount_heading(groups), true);
	table_add_key_columns(&table, groups);
	if (has_namesakes(groups))
		names = process_names_of(page->report);
	if (names.processes.count)
		table_add_column(&table, "cmdline", false);
	for (size_t i = 0; i < MIN(rows.count, limit); i++) {
		const struct row_id *id = report_row_id(groups, rows.items[i]);
		double weight = report_weight(groups, rows.items[i]);

		table_add(&table, "%.1f%%", 100 * weight / total_weight);
		if (shows_amounts(groups))
			table_add(&table, "%s", page_weight(page, weight).text);
		table_add_keys(&table, groups, id);
		if (!names.processes.count)
			continue;
		AUTO_FREE char *cmdline = process_names_get(&names, id->keys[pid].bits, room);

		table_add(&table, "%s", cmdline);
	}
	putc('\n', page->out);
	table_write(&table, page);
	page_more(page, rows.count - MIN(rows.count, limit), "row");
}

/*
 * The largest groups by all keys. If not all of those fit, totals come first: by the keys besides
 * pid and comm, or else by comm.
 */
static void write_groups(const struct page *page, double total_weight)
{
	size_t limit = page->style->max_rows ?: USUAL_GROUPS;
	CLEANUP(report_free_at) struct report *groups = group_by(page->report, is_any);
	bool has_extra = false;

	vec_each(&groups->key_names, name)
		has_extra |= is_extra(report_string(groups, *name));
	if (groups->rows.count < 2 && !has_extra)
		return;
	if (groups->rows.count > limit) {
		CLEANUP(report_free_at)
		struct report *totals = group_by(groups, has_extra ? is_extra : is_comm);

		if (totals->key_names.count && totals->rows.count < groups->rows.count)
			write_group_table(page, totals, limit, total_weight);
	}
	write_group_table(page, groups, limit, total_weight);
}

/* Every wait ends in the same few kernel functions, so the thread's state is shown instead. */
static void write_wait_tree(const struct page *page, bool is_idle, double total_weight)
{
	CLEANUP(report_free_at) struct report *states = report_new_like(page->report);
	CLEANUP(u32_vec_free) u32_vec frames = { 0 };
	const struct report *report = page->report;

	states->key_names.count = 0;
	for (uint32_t row = 0; row < report->rows.count; row++) {
		if ((wait_view(report, row).class == WAIT_IDLE) != is_idle)
			continue;
		const struct row_id *from = report_row_id(report, row);
		struct stack stack = report_stack(report, from->stack);
		struct short_text buffer;
		const char *state = page_key(page, row, "state", &buffer);
		AUTO_FREE char *label = xasprintf("[%s%s]", *state ? state : "unknown state",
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
	text_write_tree(&(struct page){ states, page->style, page->out },
			is_idle ? "Call tree of idle waiting" : "Call tree", total_weight);
}

void text_write_profile(const struct page *page)
{
	double total_weight = report_total_weight(page->report);

	if (total_weight <= 0)
		return;
	if (report_has_trait(page->report, TRAIT_WAITS) &&
	    report_key_index(page->report, "state") >= 0) {
		text_write_top_waits(page);
		write_groups(page, total_weight);
		write_wait_tree(page, false, total_weight);
		write_wait_tree(page, true, total_weight);
		return;
	}
	write_groups(page, total_weight);
	write_functions(page, total_weight);
	text_write_tree(page, "Call tree", total_weight);
}
