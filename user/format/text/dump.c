/* Threads in text: who waits for each lock, and then each distinct stack once. */
#include "format/text/text.h"

#define USUAL_LISTED_THREADS 8
#define USUAL_WAITS 6

/* Rows that share a sentence or a stack, in the order in which each was first met. */
struct groups {
	struct interner keys;
	VEC(u32_vec) rows;
};

static void groups_free(struct groups *groups)
{
	vec_each(&groups->rows, rows)
		vec_free(rows);
	vec_free(&groups->rows);
	interner_free(&groups->keys);
}

static void groups_add(struct groups *groups, const char *key, uint32_t row)
{
	uint32_t id = intern(&groups->keys, key, strlen(key));

	vec_extend(&groups->rows, id + 1);
	vec_push(&groups->rows.items[id], row);
}

static bool has_fact(const struct page *page, uint32_t row, const char *name)
{
	return report_fact(page->report, row, "wait", name).type != KEY_NULL;
}

static const char *thread_name(const struct page *page, uint32_t row, struct short_text *buffer)
{
	const char *name = page_fact(page, row, "thread", "name", buffer);

	return *name ? name : page_key(page, row, "comm", buffer);
}

/* "12 (main), 13 (worker)" */
static char *list_threads(const struct page *page, const u32_vec *rows)
{
	size_t shown = MIN(rows->count, page->style->max_rows ?: USUAL_LISTED_THREADS);
	struct short_text tid, comm;
	char *text = xstrdup("");

	for (size_t i = 0; i < shown + (shown < rows->count); i++) {
		AUTO_FREE char *before = text;

		if (i == shown)
			text = xasprintf("%s and %zu more", before, rows->count - shown);
		else
			text = xasprintf("%s%s%s (%s)", before, i ? ", " : "",
					 page_key(page, rows->items[i], "tid", &tid),
					 thread_name(page, rows->items[i], &comm));
	}
	return text;
}

static bool is_lock(const char *kind)
{
	return streq(kind, "mutex") || streq(kind, "rwlock") || streq(kind, "once") ||
	       streq(kind, "libc_lock") || streq(kind, "interpreter_lock") ||
	       streq(kind, "monitor");
}

/* "mutex queue_lock, held by thread 12"; NULL if it waits for nothing that we know. */
static char *awaited_by(const struct page *page, uint32_t row)
{
	struct short_text buffers[4];
	const char *kind = page_fact(page, row, "wait", "kind", &buffers[0]);
	const char *object = page_fact(page, row, "wait", "object", &buffers[1]);
	const char *owner = page_fact(page, row, "wait", "owner", &buffers[2]);
	const char *fd = page_fact(page, row, "wait", "fd", &buffers[3]);

	if (!*kind)
		return NULL;
	if (streq(kind, "join"))
		return *owner ? xasprintf("thread %s to end", owner) : xstrdup("a thread to end");
	if (has_fact(page, row, "owner_exited"))
		return xasprintf("%s %s, whose owner has exited", kind, object);
	if (*owner)
		return xasprintf("%s %s, held by thread %s", kind, object, owner);
	if (is_lock(kind))
		return xasprintf("%s %s, which shows no owner", kind, object);
	if (*fd)
		return xasprintf("%s (descriptor %s)", object, fd);
	if (streq(kind, "poll") && *object)
		return xstrdup(object);
	return *object ? xasprintf("%s %s", kind, object) : xasprintf("a %s", kind);
}

static void write_listed(const struct page *page, const char *what, const u32_vec *rows)
{
	AUTO_FREE char *threads = list_threads(page, rows);
	AUTO_FREE char *line = xasprintf("%s: %s", what, threads);

	page_wrap(page, TONE_PLAIN, "  ", line);
}

static void write_locks(const struct page *page, const u32_vec *rows)
{
	CLEANUP(groups_free) struct groups locks = { 0 };
	CLEANUP(u32_vec_free) u32_vec in_once = { 0 };
	struct short_text buffer;

	vec_each(rows, row) {
		AUTO_FREE char *awaited = awaited_by(page, *row);

		if (awaited && is_lock(page_fact(page, *row, "wait", "kind", &buffer)))
			groups_add(&locks, awaited, *row);
		if (has_fact(page, *row, "in_once"))
			vec_push(&in_once, *row);
	}
	for (uint32_t id = 0; id < locks.rows.count; id++) {
		AUTO_FREE char *what =
			xasprintf("waiting for %s", (const char *)intern_bytes(&locks.keys, id));

		write_listed(page, what, &locks.rows.items[id]);
	}
	if (in_once.count)
		write_listed(page,
			     "running the init routine of pthread_once, which others may wait for",
			     &in_once);
}

static void write_waits(const struct page *page, const u32_vec *rows)
{
	CLEANUP(groups_free) struct groups waits = { 0 };
	size_t limit = page->style->max_rows ?: USUAL_WAITS;

	vec_each(rows, row) {
		AUTO_FREE char *awaited = awaited_by(page, *row);
		AUTO_FREE char *what =
			xasprintf("waiting for %s%s", awaited ?: "",
				  has_fact(page, *row, "timed") ? ", with a timeout" : "");

		groups_add(&waits, awaited ? what : rows->count > 1 ? "threads" : "thread", *row);
	}
	for (uint32_t id = 0; id < MIN(waits.rows.count, limit); id++)
		write_listed(page, intern_bytes(&waits.keys, id), &waits.rows.items[id]);
	if (waits.rows.count > limit)
		page_print(page, TONE_FAINT, "  (%zu more; --rows shows them)\n",
			   waits.rows.count - limit);
}

static void write_stack(const struct page *page, const u32_vec *rows)
{
	struct short_text state, buffer;
	const char *call = page_fact(page, rows->items[0], "wait", "syscall", &buffer);
	AUTO_FREE char *heading = xasprintf("%zu thread%s %s%s%s", rows->count, plural(rows->count),
					    page_key(page, rows->items[0], "state", &state),
					    *call ? " in " : "", call);

	putc('\n', page->out);
	page_name(page, TONE_HEADING, heading, page->style->columns);
	putc('\n', page->out);
	write_waits(page, rows);
	page_backtrace(page, report_row_id(page->report, rows->items[0]), 0);
}

static void write_process(const struct page *page, const u32_vec *rows)
{
	CLEANUP(groups_free) struct groups stacks = { 0 };
	struct short_text pid, buffer;
	AUTO_FREE char *heading = xasprintf(
		"pid %s (%s): %zu thread%s", page_key(page, rows->items[0], "pid", &pid),
		page_key(page, rows->items[0], "comm", &buffer), rows->count, plural(rows->count));

	putc('\n', page->out);
	page_name(page, TONE_HEADING, heading, page->style->columns);
	putc('\n', page->out);
	write_locks(page, rows);
	vec_each(rows, row) {
		const struct row_id *id = report_row_id(page->report, *row);
		AUTO_FREE char *key = xasprintf("%u %u %s", id->stack, id->cut_reason,
						page_key(page, *row, "state", &buffer));

		groups_add(&stacks, key, *row);
	}
	vec_each(&stacks.rows, group)
		write_stack(page, group);
}

static int compare_threads(const void *left, const void *right, void *context)
{
	const struct report *report = context;
	int tid = report_key_index(report, "tid");

	return tid < 0 ? 0 :
			 ORDER(report_row_id(report, *(const uint32_t *)left)->keys[tid].bits,
			       report_row_id(report, *(const uint32_t *)right)->keys[tid].bits);
}

void text_write_dump(const struct page *page)
{
	CLEANUP(u32_vec_free) u32_vec rows = report_sorted_rows(page->report);
	CLEANUP(groups_free) struct groups processes = { 0 };
	struct short_text buffer;

	qsort_r(rows.items, rows.count, sizeof(*rows.items), compare_threads, (void *)page->report);
	vec_each(&rows, row)
		groups_add(&processes, page_key(page, *row, "pid", &buffer), *row);
	vec_each(&processes.rows, group)
		write_process(page, group);
}
