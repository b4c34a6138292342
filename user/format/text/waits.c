#include "format/text/waits.h"

#include "format/text/groups.h"
#include "format/text/processes.h"
#include "format/text/table.h"
#include "report/waits.h"
#include "report/wakers.h"

#define USUAL_WAITS 6
#define USUAL_IDLE_WAITS 4
#define USUAL_HOLDERS 2
#define USUAL_HOLDER_FRAMES 10
#define CMDLINE_COLUMNS 60
/* Another holder is shown if it caused this share of what the first did. */
#define RIVAL_SHARE 0.25
/* Of the waiting for locks, this much without a holder gets a remark. */
#define NOTEWORTHY_SHARE 0.05
/* If locks took less than this share of the run's length, the table of waits says enough. */
#define TRIFLING_SHARE 0.005

char *waits_describe_awaited(struct wait_view wait)
{
	bool has_name = wait.class == WAIT_LOCK && *wait.object;

	return xasprintf("%s%s%s", *wait.kind ? wait.kind : "unknown", has_name ? " " : "",
			 has_name ? wait.object : "");
}

bool waits_are_sighted(const struct report *report, uint32_t row)
{
	return report_fact(report, row, "wait", "task").type != KEY_NULL;
}

/* Where a thread waits for a CPU says nothing of the cause, so all such waits are one. */
char *waits_place(const struct report *report, uint32_t row)
{
	uint32_t stack = report_row_id(report, row)->stack;
	/* A runtime knows better which of a task's frames are the program's own. */
	struct key site = report_fact(report, row, "wait", "site");

	if (site.type == KEY_STRING)
		return xstrdup(report_string(report, site.bits));
	if (streq(wait_view(report, row).kind, "CPU"))
		return xstrdup("(anywhere)");
	return stack ? wait_place(report, stack) : xstrdup("[no stack]");
}

char *waits_summarise_waker(const struct report *report, const struct waker *waker)
{
	if (waker->kind == WAKER_TRACED)
		return wait_place(report, waker->stack);
	return xasprintf("[%s]", waker_name(report, waker));
}

uint32_t waits_culprit(const struct report *report, uint32_t row)
{
	const struct row_id *id = report_row_id(report, row);

	/* The next in a queue is not to blame. */
	if (!id->holder && id->waker && waker_is_thread(report_waker(report, id->waker)) &&
	    wait_view(report, row).class == WAIT_LOCK)
		return 0;
	return id->holder ?: id->waker;
}

char *waits_summarise_wakers(const struct report *report, const struct group *waits)
{
	CLEANUP(groups_free) struct groups wakers = { 0 };

	vec_each(&waits->rows, row) {
		const struct waker *waker = report_waker(report, waits_culprit(report, *row));

		if (!waker)
			continue;
		AUTO_FREE char *summary = waits_summarise_waker(report, waker);

		groups_add(&wakers, summary, report, *row);
	}
	groups_sort(&wakers);
	if (!wakers.all.count)
		return xstrdup("");
	double share = wakers.all.items[0].weight / MAX(waits->weight, 1);

	return share >= 0.9 ? xstrdup(wakers.all.items[0].key) :
			      xasprintf("%.0f%% %s", 100 * share, wakers.all.items[0].key);
}

static void add_wait(struct table *table, const struct report *report, const struct group *waits,
		     bool has_wakers)
{
	uint32_t first = waits->rows.items[0];
	AUTO_FREE char *awaited = waits_describe_awaited(wait_view(report, first));
	AUTO_FREE char *wakers = waits_summarise_wakers(report, waits);
	AUTO_FREE char *place = waits_place(report, first);
	bool is_sighted = waits_are_sighted(report, first);
	uint64_t count = 0;

	vec_each(&waits->rows, row)
		count += report->rows.items[*row].count;
	table_add(table, "%s%s", is_sighted ? "~" : "",
		  format_duration((wide_int)waits->weight).text);
	table_add(table, "%s", is_sighted ? "-" : format_count(count).text);
	table_add(table, "%s", awaited);
	table_add(table, "%s", place);
	if (has_wakers)
		table_add(table, "%s", wakers);
}

static void write_waits(const struct page *page, struct groups *waits, const char *heading,
			size_t usual_count)
{
	size_t shown = MIN(waits->all.count, page->style->max_rows ?: usual_count);
	bool has_wakers = intern_count(&page->report->wakers);
	CLEANUP(table_free) struct table table = { 0 };

	if (!shown)
		return;
	groups_sort(waits);
	table_add_column(&table, "time", true);
	table_add_column(&table, "waits", true);
	table_add_column(&table, "for", false);
	table_add_column(&table, "in", false);
	if (has_wakers)
		table_add_column(&table, "ended by", false);
	for (size_t i = 0; i < shown; i++)
		add_wait(&table, page->report, &waits->all.items[i], has_wakers);
	page_print(page, TONE_HEADING, "\n%s\n", heading);
	table_write(&table, page);
	page_more(page, waits->all.count - shown, "wait");
}

void text_write_top_waits(const struct page *page)
{
	const struct report *report = page->report;
	CLEANUP(groups_free) struct groups busy = { 0 }, idle = { 0 };
	bool has_locks = false;
	struct short_text buffer;

	for (uint32_t row = 0; row < report->rows.count; row++) {
		if (streq(page_key(page, row, "state", &buffer), "running"))
			continue;
		struct wait_view wait = wait_view(report, row);
		AUTO_FREE char *awaited = waits_describe_awaited(wait);
		AUTO_FREE char *place = waits_place(report, row);
		AUTO_FREE char *key =
			xasprintf("%d %s\n%s", waits_are_sighted(report, row), awaited, place);

		groups_add(wait.class == WAIT_IDLE ? &idle : &busy, key, report, row);
		has_locks |= wait.class == WAIT_LOCK && !waits_are_sighted(report, row);
	}
	write_waits(page, &busy, "Top waits", USUAL_WAITS);
	text_write_holders(page);
	if (has_locks && !intern_count(&report->wakers))
		page_print(page, TONE_FAINT,
			   "  (--wakers shows who held a lock that was let go)\n");
	write_waits(page, &idle, "Idle: waiting for work, a timer or a child", USUAL_IDLE_WAITS);
}

char *waits_describe_waker(const struct report *report, const struct waker *waker,
			   const struct process_names *names)
{
	const char *name = waker_name(report, waker);

	if (!waker_is_thread(waker))
		return xasprintf("%s %s", waker->kind == WAKER_TIMER ? "a" : "an", name);
	if (waker->kind == WAKER_OUTSIDE)
		return waker->pid ?
			       xasprintf("%s in pid %u, outside the target", name, waker->pid) :
			       xasprintf("%s, outside our PID namespace", name);
	AUTO_FREE char *cmdline = process_names_get(names, waker->pid, CMDLINE_COLUMNS);

	return *cmdline ? xasprintf("%s in pid %u (%s)", name, waker->pid, cmdline) :
			  xasprintf("%s in pid %u", name, waker->pid);
}

/* Every release goes through the same frames of the kernel and libc, so only the last is shown. */
static size_t first_telling_frame(const struct report *report, struct stack stack)
{
	size_t first = 0;

	while (first < stack.depth &&
	       report_frame(report, stack.frames[first])->kind == FRAME_KERNEL)
		first++;
	for (size_t i = first; i < stack.depth; i++)
		if (frame_is_own(report, report_frame(report, stack.frames[i])))
			return i - (i > first);
	return first;
}

static void write_release(const struct page *page, const struct waker *holder)
{
	struct stack stack = report_stack(page->report, holder->stack);
	size_t first = first_telling_frame(page->report, stack);
	size_t end = MIN(stack.depth, first + MAX(page->style->max_rows, USUAL_HOLDER_FRAMES));

	for (size_t i = first; i < end; i++) {
		fputs("      ", page->out);
		page_frame(page, report_frame(page->report, stack.frames[i]), page_room(page, 6));
		putc('\n', page->out);
	}
	if (end < stack.depth)
		page_print(page, TONE_FAINT, "      (%zu more frame%s)\n", stack.depth - end,
			   plural(stack.depth - end));
}

static void write_holder(const struct page *page, const struct group *waits, double total,
			 const struct process_names *names)
{
	const struct report *report = page->report;
	uint32_t first = waits->rows.items[0];
	const struct waker *holder = report_waker(report, report_row_id(report, first)->holder);
	AUTO_FREE char *who = waits_describe_waker(report, holder, names);
	AUTO_FREE char *lock = waits_describe_awaited(wait_view(report, first));
	bool is_sighted = waits_are_sighted(report, first);
	const char *stack_follows = is_sighted ? ". It was seen in:" : ". It let go in:";
	AUTO_FREE char *sentence = xasprintf(
		"%s %sheld %s%s, and caused %s%s of waiting (%.0f%%)%s", who,
		is_sighted ? "probably " : "", strchr(lock, ' ') ? "" : "a ", lock,
		is_sighted ? "about " : "", format_duration((wide_int)waits->weight).text,
		100 * waits->weight / total, holder->kind == WAKER_TRACED ? stack_follows : "");

	page_wrap(page, TONE_PLAIN, "  ", sentence);
	write_release(page, holder);
}

/* Holders are one if they differ only in the kernel's frames. */
static char *holder_key(const struct report *report, const struct waker *holder,
			struct wait_view wait)
{
	struct stack stack = report_stack(report, holder->stack);
	uint64_t hash = 0;

	for (size_t i = 0; i < stack.depth; i++)
		if (report_frame(report, stack.frames[i])->kind != FRAME_KERNEL)
			hash = hash_mix(hash, stack.frames[i]);
	return xasprintf("%u %u %lx %s %s", holder->pid, holder->comm, hash, wait.kind,
			 wait.object);
}

void text_write_holders(const struct page *page)
{
	const struct report *report = page->report;
	CLEANUP(groups_free) struct groups holders = { 0 };
	size_t shown = 0, limit = page->style->max_rows ?: USUAL_HOLDERS;
	double total = 0, unexplained = 0;

	if (!intern_count(&report->wakers))
		return;
	for (uint32_t row = 0; row < report->rows.count; row++) {
		const struct waker *holder =
			report_waker(report, report_row_id(report, row)->holder);
		struct wait_view wait = wait_view(report, row);

		if (wait.class != WAIT_LOCK)
			continue;
		AUTO_FREE char *key = holder ? holder_key(report, holder, wait) : NULL;

		total += report_weight(report, row);
		if (key)
			groups_add(&holders, key, report, row);
		else
			unexplained += report_weight(report, row);
	}
	if (total <= (page->style->max_rows ? 0 : TRIFLING_SHARE * (double)report->duration_ns))
		return;
	CLEANUP(process_names_free) struct process_names names = process_names_of(report);

	groups_sort(&holders);
	page_print(page, TONE_HEADING, "\nWho held the locks\n");
	vec_each(&holders.all, waits) {
		if (shown == limit || (!page->style->max_rows &&
				       waits->weight < RIVAL_SHARE * holders.all.items[0].weight))
			break;
		write_holder(page, waits, total, &names);
		shown++;
	}
	page_more(page, holders.all.count - shown, "holder");
	if (unexplained < NOTEWORTHY_SHARE * total)
		return;
	AUTO_FREE char *caveat = xasprintf(
		"%.0f%% of the waiting has no known holder: it timed out, was too brief to follow, "
		"or had not ended yet. tracer dump shows who holds a lock now.",
		100 * unexplained / total);

	page_wrap(page, TONE_FAINT, "  ", caveat);
}

static void write_role(const struct page *page, const char *role, uint32_t id, int indent)
{
	const struct waker *waker = report_waker(page->report, id);
	AUTO_FREE char *who =
		waits_describe_waker(page->report, waker, &(struct process_names){ 0 });

	page_print(page, TONE_FAINT, "%*s%s ", indent, "", role);
	page_name(page, TONE_PLAIN, who, SIZE_MAX);
	putc('\n', page->out);
	page_stack(page, &(struct row_id){ .stack = waker->stack, .cut_reason = waker->cut_reason },
		   indent + 2);
}

void text_write_waker(const struct page *page, const struct row_id *id, int indent)
{
	if (id->waker)
		write_role(page, "woken by", id->waker, indent);
	if (id->holder && id->holder != id->waker)
		write_role(page, "held longest by", id->holder, indent);
}
