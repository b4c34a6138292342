/* Waits for locks in text: contention first, and idle waits apart from it. */
#include "format/text/table.h"
#include "format/text/waits.h"
#include "report/merge.h"

#define USUAL_LOCKS 10
#define USUAL_IDLE_LOCKS 5
#define USUAL_STACKS 5

void text_write_deadlocks(const struct page *page)
{
	const struct report *report = page->report;
	const struct deadlock_link *first = report->deadlocks.items;

	vec_each(&report->deadlocks, link) {
		bool is_last = link == vec_last(&report->deadlocks) || link[1].cycle != link->cycle;
		uint32_t owner = is_last ? first->tid : link[1].tid;
		AUTO_FREE char *line =
			link->lock ?
				xasprintf("thread %u waits for %s %s, which thread %u holds",
					  link->tid, report_string(report, link->kind),
					  report_string(report, link->lock), owner) :
				xasprintf("thread %u waits for thread %u to end", link->tid, owner);

		if (link == first)
			page_print(page, TONE_WARNING, "\nDeadlock in pid %u\n", link->pid);
		page_wrap(page, TONE_PLAIN, "  ", line);
		first = is_last ? link + 1 : first;
	}
}

static u32_vec rows_in_state(const struct page *page, const char *state)
{
	u32_vec rows = report_sorted_rows(page->report);
	struct short_text buffer;
	size_t kept = 0;

	vec_each(&rows, row)
		if (streq(page_key(page, *row, "state", &buffer), state))
			rows.items[kept++] = *row;
	rows.count = kept;
	return rows;
}

static bool is_chosen_key(const struct report *report, size_t index)
{
	return !streq(report_string(report, report->key_names.items[index]), "state");
}

static void add_figures(struct table *table, const struct row *row, bool is_sighted)
{
	struct short_text figures[] = { format_count(row->count),
					format_duration(summary_percentile(&row->value, 50)),
					format_duration(row->value.max) };

	table_add(table, "%s%s", is_sighted ? "~" : "", format_duration(row->value.sum).text);
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		table_add(table, "%s", is_sighted ? "-" : figures[i].text);
}

/* The rows summed by lock, and where they came from. */
struct lock_totals {
	struct page page;
	const struct report *waits;
	u32_vec lock_of_wait;
};

static void add_wakers(struct table *table, const struct lock_totals *totals, uint32_t lock)
{
	struct group waits = { .weight = report_weight(totals->page.report, lock) };

	for (uint32_t row = 0; row < totals->lock_of_wait.count; row++)
		if (totals->lock_of_wait.items[row] == lock)
			vec_push(&waits.rows, row);
	AUTO_FREE char *wakers = waits_summarise_wakers(totals->waits, &waits);

	table_add(table, "%s", wakers);
	vec_free(&waits.rows);
}

static double weight_in_state(const struct page *page, const char *state)
{
	CLEANUP(u32_vec_free) u32_vec rows = rows_in_state(page, state);
	double weight = 0;

	vec_each(&rows, row)
		weight += report_weight(page->report, *row);
	return weight;
}

static void write_locks(const struct lock_totals *totals, const char *state, const char *heading,
			size_t limit)
{
	static const char *const figures[] = { "time", "waits", "p50", "max" };
	const struct page *page = &totals->page;
	bool has_wakers = intern_count(&totals->waits->wakers);
	const struct report *report = page->report;
	CLEANUP(u32_vec_free) u32_vec rows = rows_in_state(page, state);
	CLEANUP(table_free) struct table table = { 0 };
	struct short_text buffer;

	if (!rows.count)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		table_add_column(&table, figures[i], true);
	table_add_column(&table, "kind", false);
	for (size_t key = 0; key < report->key_names.count; key++)
		if (is_chosen_key(report, key))
			table_add_column(
				&table, report_string(report, report->key_names.items[key]), false);
	if (has_wakers)
		table_add_column(&table, "ended by", false);
	for (size_t i = 0; i < MIN(rows.count, limit); i++) {
		const struct row_id *id = report_row_id(report, rows.items[i]);
		const struct row *row = &report->rows.items[rows.items[i]];

		add_figures(&table, row, waits_are_sighted(report, rows.items[i]));
		table_add(&table, "%s", report_string(report, id->name));
		for (size_t key = 0; key < report->key_names.count; key++)
			if (is_chosen_key(report, key))
				table_add(&table, "%s", key_text(report, id->keys[key], &buffer));
		if (has_wakers)
			add_wakers(&table, totals, rows.items[i]);
	}
	page_print(page, TONE_HEADING, "\n%s\n", heading);
	table_write(&table, page);
	if (rows.count > limit)
		page_print(page, TONE_FAINT, "  (%zu more; --rows shows them)\n",
			   rows.count - limit);
}

/* Returns how many there were. */
static size_t write_stacks(const struct page *page, const char *state)
{
	CLEANUP(u32_vec_free) u32_vec rows = rows_in_state(page, state);
	struct short_text buffer;
	size_t shown = 0, limit = page->style->max_rows ?: USUAL_STACKS;

	vec_each(&rows, index) {
		const struct row_id *id = report_row_id(page->report, *index);
		const struct row *row = &page->report->rows.items[*index];

		if (!id->stack || shown++ >= limit)
			continue;
		AUTO_FREE char *waits =
			waits_are_sighted(page->report, *index) ?
				xstrdup("(estimated) of waiting") :
				xasprintf("in %s wait%s", format_count(row->count).text,
					  plural(row->count));
		AUTO_FREE char *heading =
			xasprintf("%s %s for %s %s", format_duration(row->value.sum).text, waits,
				  report_string(page->report, id->name),
				  page_key(page, *index, "lock", &buffer));

		putc('\n', page->out);
		page_name(page, TONE_HEADING, heading, page->style->columns);
		putc('\n', page->out);
		page_stack(page, id, 6);
	}
	page_more(page, shown - MIN(shown, limit), "stack");
	return shown;
}

void text_write_locks(const struct page *page)
{
	CLEANUP(report_free_at) struct report *locks = report_new_like(page->report);
	CLEANUP(report_free_at) struct report *stacks = report_new_like(page->report);
	struct lock_totals by_lock = { .page = { locks, page->style, page->out },
				       .waits = page->report };
	struct page by_stack = { stacks, page->style, page->out };
	const char *unknown = "Waits that may be either contention or idleness";
	size_t max_rows = page->style->max_rows;

	report_merge(locks, page->report,
		     &(struct merge_options){ .drops_stacks = true,
					      .drops_estimates = true,
					      .row_map = &by_lock.lock_of_wait });
	report_merge(stacks, page->report,
		     &(struct merge_options){ .drops_kernel_frames = true,
					      .drops_wakers = true,
					      .drops_estimates = true });
	write_locks(&by_lock, "contended", "Contention", max_rows ?: USUAL_LOCKS);
	/*
	 * A language's own locks can be semaphores, whose state is "unknown". So those waits come
	 * first if they took longer than the known contention.
	 */
	double contention = weight_in_state(&by_lock.page, "contended");
	bool unknown_leads =
		contention > 0 && weight_in_state(&by_lock.page, "unknown") > contention;

	if (unknown_leads)
		write_locks(&by_lock, "unknown", unknown, max_rows ?: USUAL_IDLE_LOCKS);
	text_write_holders(page);
	bool is_contended = write_stacks(&by_stack, "contended");

	if (!is_contended && !report_counter(page->report, REPORT_UNSEEN_WAITS))
		page_print(page, TONE_HEADING,
			   "\nNo thread waited for a mutex, an rwlock or pthread_once.\n");
	if (!unknown_leads)
		write_locks(&by_lock, "unknown", unknown, max_rows ?: USUAL_IDLE_LOCKS);
	if (!is_contended)
		write_stacks(&by_stack, "unknown");
	write_locks(&by_lock, "idle", "Idle waits", max_rows ?: USUAL_IDLE_LOCKS);
	vec_free(&by_lock.lock_of_wait);
}
