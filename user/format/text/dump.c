/*
 * Threads in text: who waits for each lock, and then each distinct stack once, even if several
 * processes share it. Those that wait for a lock come first, and idle ones are summed up last.
 */
#include "format/text/dump.h"

#include "format/text/groups.h"
#include "format/text/processes.h"
#include "format/text/tasks.h"
#include "format/text/text.h"
#include "report/tasks.h"
#include "report/waits.h"

#define USUAL_LISTED_THREADS 8
#define USUAL_WAITS 6
/* If a dump has no more distinct stacks than this, the idle ones are shown in full too. */
#define FEW_STACKS 4
#define CMDLINE_COLUMNS 60

struct dump {
	const struct page *page;
	struct process_names names;
	bool has_several_processes;
};

static struct key wait_fact(const struct report *report, uint32_t row, const char *name)
{
	return report_fact(report, row, "wait", name);
}

static bool has_fact(const struct report *report, uint32_t row, const char *name)
{
	return wait_fact(report, row, name).type != KEY_NULL;
}

/* 0 if the report has no such key. */
static uint64_t id_of(const struct report *report, uint32_t row, const char *key)
{
	int index = report_key_index(report, key);

	return index < 0 ? 0 : report_row_id(report, row)->keys[index].bits;
}

/* The name of its process, where that tells more than its own. */
static char *name_thread(const struct dump *dump, uint32_t row)
{
	const struct page *page = dump->page;
	uint64_t pid = id_of(page->report, row, "pid");
	struct short_text buffer;
	const char *own = page_fact(page, row, "thread", "name", &buffer);
	const char *name = *own ? own : page_key(page, row, "comm", &buffer);

	if (!dump->has_several_processes)
		return xstrdup(name);
	if (pid != id_of(page->report, row, "tid"))
		return xasprintf("%s, in pid %lu", name, pid);
	AUTO_FREE char *cmdline = process_names_get(&dump->names, pid, CMDLINE_COLUMNS);

	return xstrdup(*cmdline ? cmdline : name);
}

/* "what: 12 (main), 13 (worker)". Processes that have one command line share it: "12, 13 (app)". */
static void write_listed(const struct dump *dump, const char *what, const u32_vec *rows)
{
	const struct page *page = dump->page;
	size_t shown = MIN(rows->count, page->style->max_rows ?: USUAL_LISTED_THREADS);
	AUTO_FREE char *text = xasprintf("%s:", what);

	for (size_t i = 0; i < shown; i++) {
		AUTO_FREE char *before = text, *name = name_thread(dump, rows->items[i]);
		AUTO_FREE char *next = i + 1 < shown ? name_thread(dump, rows->items[i + 1]) : NULL;
		bool is_shared = dump->has_several_processes && next && streq(name, next);
		AUTO_FREE char *label = is_shared ? xstrdup("") : xasprintf(" (%s)", name);

		text = xasprintf("%s%s %lu%s", before, i ? "," : "",
				 id_of(page->report, rows->items[i], "tid"), label);
	}
	AUTO_FREE char *line = shown < rows->count ?
				       xasprintf("%s and %zu more", text, rows->count - shown) :
				       take(text);

	page_wrap(page, TONE_PLAIN, "  ", line);
}

static char *describe_file_lock(const struct page *page, uint32_t row, const char *path)
{
	struct short_text buffers[2];
	const char *pid = page_fact(page, row, "wait", "owner_pid", &buffers[0]);

	return *pid ? xasprintf("the lock on %s, held by pid %s (%s)", path, pid,
				page_fact(page, row, "wait", "owner_comm", &buffers[1])) :
		      xasprintf("the lock on %s, whose holder was not found", path);
}

char *dump_awaited_by(const struct report *report, uint32_t row)
{
	const struct page *page = &(struct page){ .report = report };
	struct wait_view wait = wait_view(report, row);
	struct short_text buffers[4];
	const char *kind = page_fact(page, row, "wait", "kind", &buffers[0]);
	const char *object = page_fact(page, row, "wait", "object", &buffers[1]);
	const char *owner = page_fact(page, row, "wait", "owner", &buffers[2]);
	const char *fd = page_fact(page, row, "wait", "fd", &buffers[3]);

	if (has_fact(report, row, "file_lock"))
		return describe_file_lock(page, row, object);
	if (streq(wait.kind, "lock")) {
		AUTO_FREE char *place = wait_place(report, report_row_id(report, row)->stack);

		return xasprintf("a lock in %s, which shows no owner", place);
	}
	if (!*kind)
		return NULL;
	if (streq(kind, "join"))
		return *owner ? xasprintf("thread %s to end", owner) : xstrdup("a thread to end");
	if (has_fact(report, row, "owner_exited"))
		return xasprintf("%s %s, whose owner has exited", kind, object);
	if (*owner)
		return xasprintf("%s %s, held by thread %s", kind, object, owner);
	if (*fd)
		return xasprintf("%s (descriptor %s)", object, fd);
	if (wait.class == WAIT_LOCK)
		return xasprintf("%s %s, which shows no owner", kind, object);
	if (streq(kind, "poll") && *object)
		return xstrdup(object);
	return *object ? xasprintf("%s %s", kind, object) : xasprintf("a %s", kind);
}

enum thread_rank *dump_rank_threads(const struct report *report)
{
	static const enum thread_rank of_class[WAIT_CLASS_COUNT] = {
		[WAIT_LOCK] = RANK_WAITS_FOR_LOCK, [WAIT_OTHER] = RANK_BUSY, [WAIT_IDLE] = RANK_IDLE
	};
	enum thread_rank *ranks = xcalloc(report->rows.count + 1, sizeof(*ranks));
	/* The tids that own locks. A process's main thread stands for it as a file lock's owner. */
	CLEANUP(interner_free) struct interner owners = { 0 };

	for (uint32_t row = 0; row < report->rows.count; row++) {
		uint64_t owner = wait_fact(report, row, "owner").bits ?:
					 wait_fact(report, row, "owner_pid").bits;

		ranks[row] = of_class[wait_view(report, row).class];
		if (owner && ranks[row] == RANK_WAITS_FOR_LOCK)
			intern(&owners, &owner, sizeof(owner));
	}
	for (uint32_t row = 0; row < report->rows.count; row++) {
		uint64_t tid = id_of(report, row, "tid");

		if (has_fact(report, row, "in_once") ||
		    intern_find(&owners, &tid, sizeof(tid)) != INTERN_NONE)
			ranks[row] = MIN(ranks[row], RANK_HOLDS_LOCK);
	}
	return ranks;
}

static void write_locks(const struct dump *dump, const u32_vec *rows, const enum thread_rank *ranks)
{
	const struct report *report = dump->page->report;
	CLEANUP(groups_free) struct groups locks = { 0 };
	CLEANUP(u32_vec_free) u32_vec in_once = { 0 };
	bool has_own_lock = false; /* that the program has built for itself */

	vec_each(rows, row) {
		AUTO_FREE char *awaited =
			ranks[*row] == RANK_WAITS_FOR_LOCK ? dump_awaited_by(report, *row) : NULL;

		if (awaited)
			groups_add(&locks, awaited, report, *row);
		has_own_lock |= awaited && streq(wait_view(report, *row).kind, "lock");
		if (has_fact(report, *row, "in_once"))
			vec_push(&in_once, *row);
	}
	groups_sort(&locks);
	vec_each(&locks.all, lock) {
		AUTO_FREE char *what = xasprintf("waiting for %s", lock->key);

		write_listed(dump, what, &lock->rows);
	}
	if (has_own_lock)
		page_wrap(dump->page, TONE_FAINT, "  ",
			  "(tracer --mode offcpu --wakers names the holder of such a lock when it "
			  "lets go. It may be among the idle threads below.)");
	if (in_once.count)
		write_listed(dump,
			     "running the init routine of pthread_once, which others may wait for",
			     &in_once);
}

static void write_waits(const struct dump *dump, const u32_vec *rows)
{
	const struct page *page = dump->page;
	CLEANUP(groups_free) struct groups waits = { 0 };
	size_t limit = page->style->max_rows ?: USUAL_WAITS;

	vec_each(rows, row) {
		AUTO_FREE char *awaited = dump_awaited_by(page->report, *row);
		AUTO_FREE char *what =
			xasprintf("waiting for %s%s", awaited ?: "",
				  has_fact(page->report, *row, "timed") ? ", with a timeout" : "");
		const char *bare = rows->count > 1 ? "threads" : "thread";

		groups_add(&waits, awaited ? what : bare, page->report, *row);
	}
	for (uint32_t id = 0; id < MIN(waits.all.count, limit); id++)
		write_listed(dump, waits.all.items[id].key, &waits.all.items[id].rows);
	if (waits.all.count > limit)
		page_print(page, TONE_FAINT, "  (%zu more; --rows shows them)\n",
			   waits.all.count - limit);
}

/* They do unless the system call and what it waits for say all that they would. */
static bool kernel_frames_matter(const struct page *page, uint32_t row)
{
	struct stack stack = report_stack(page->report, report_row_id(page->report, row)->stack);
	struct wait_view wait = wait_view(page->report, row);

	if (page->style->shows_plumbing ||
	    (stack.depth &&
	     report_frame(page->report, stack.frames[stack.depth - 1])->kind == FRAME_KERNEL))
		return true;
	if (streq(wait.kind, "CPU"))
		return has_fact(page->report, row, "syscall");
	return wait.class == WAIT_OTHER && !streq(wait.kind, "pipe") &&
	       !streq(wait.kind, "socket") && !streq(wait.kind, "futex") &&
	       !streq(wait.kind, "semaphore");
}

static void write_stack(const struct dump *dump, const u32_vec *rows, enum thread_rank rank)
{
	const struct page *page = dump->page;
	uint32_t first = rows->items[0];
	struct short_text state, buffer;
	const char *call = page_fact(page, first, "wait", "syscall", &buffer);
	AUTO_FREE char *heading =
		xasprintf("%zu thread%s %s%s%s%s", rows->count, plural(rows->count),
			  page_key(page, first, "state", &state), *call ? " in " : "", call,
			  rank == RANK_HOLDS_LOCK ? ", holding a lock that others wait for" : "");

	putc('\n', page->out);
	page_name(page, TONE_HEADING, heading, page->style->columns);
	putc('\n', page->out);
	write_waits(dump, rows);
	if (kernel_frames_matter(page, first))
		page_backtrace(page, report_row_id(page->report, first), 0);
	else
		page_user_backtrace(page, report_row_id(page->report, first));
}

static void sum_up_idle(const struct dump *dump, const struct groups *stacks)
{
	const struct report *report = dump->page->report;
	CLEANUP(groups_free) struct groups places = { 0 };
	size_t count = 0;

	vec_each(&stacks->all, stack) {
		uint32_t first = stack->rows.items[0];
		AUTO_FREE char *place = wait_place(report, report_row_id(report, first)->stack);
		AUTO_FREE char *key = xasprintf("%s in %s", wait_view(report, first).kind, place);

		vec_each(&stack->rows, row)
			groups_add(&places, key, report, *row);
		count += stack->rows.count;
	}
	groups_sort(&places);
	page_print(dump->page, TONE_HEADING, "\n%zu idle thread%s", count, plural(count));
	page_print(dump->page, TONE_FAINT, " (--rows %d shows the stacks)\n", USUAL_LISTED_THREADS);
	vec_each(&places.all, place)
		write_listed(dump, place->key, &place->rows);
}

static void write_heading(struct dump *dump, const u32_vec *rows)
{
	const struct page *page = dump->page;
	CLEANUP(groups_free) struct groups processes = { 0 };
	uint64_t pid = id_of(page->report, rows->items[0], "pid");
	AUTO_FREE char *cmdline = process_names_get(&dump->names, pid, CMDLINE_COLUMNS);
	struct short_text buffer;

	vec_each(rows, row)
		groups_add(&processes, page_key(page, *row, "pid", &buffer), page->report, *row);
	dump->has_several_processes = processes.all.count > 1;
	const char *name = *cmdline ? cmdline : page_key(page, rows->items[0], "comm", &buffer);
	AUTO_FREE char *heading =
		dump->has_several_processes ?
			xasprintf("%zu processes: %zu threads", processes.all.count, rows->count) :
			xasprintf("pid %lu (%s): %zu thread%s", pid, name, rows->count,
				  plural(rows->count));

	putc('\n', page->out);
	page_name(page, TONE_HEADING, heading, page->style->columns);
	putc('\n', page->out);
}

static void write_stacks(const struct dump *dump, const u32_vec *rows,
			 const enum thread_rank *ranks)
{
	const struct page *page = dump->page;
	struct groups stacks[RANK_COUNT] = { 0 };
	struct short_text buffer;
	size_t count = 0;

	vec_each(rows, row) {
		const struct row_id *id = report_row_id(page->report, *row);
		AUTO_FREE char *key = xasprintf("%u %u %s", id->stack, id->cut_reason,
						page_key(page, *row, "state", &buffer));

		groups_add(&stacks[ranks[*row]], key, page->report, *row);
	}
	for (enum thread_rank rank = 0; rank < RANK_COUNT; rank++) {
		/* If all threads are idle, their stacks are all that there is to go by. */
		bool sums_up = rank == RANK_IDLE && count && stacks[rank].all.count &&
			       count + stacks[rank].all.count > FEW_STACKS &&
			       !page->style->max_rows;

		count += stacks[rank].all.count;
		if (sums_up)
			sum_up_idle(dump, &stacks[rank]);
		else
			vec_each(&stacks[rank].all, stack)
				write_stack(dump, &stack->rows, rank);
		groups_free(&stacks[rank]);
	}
}

static int compare_threads(const void *left, const void *right, void *report)
{
	return ORDER(id_of(report, *(const uint32_t *)left, "tid"),
		     id_of(report, *(const uint32_t *)right, "tid"));
}

static void write_threads(const struct page *page)
{
	CLEANUP(u32_vec_free) u32_vec rows = report_sorted_rows(page->report);

	if (!rows.count)
		return;
	AUTO_FREE enum thread_rank *ranks = dump_rank_threads(page->report);
	struct dump dump = { .page = page, .names = process_names_of(page->report) };

	qsort_r(rows.items, rows.count, sizeof(*rows.items), compare_threads, (void *)page->report);
	write_heading(&dump, &rows);
	write_locks(&dump, &rows, ranks);
	write_stacks(&dump, &rows, ranks);
	process_names_free(&dump.names);
}

void text_write_dump(const struct page *page)
{
	if (report_task_count(page->report))
		text_write_with_tasks(page, write_threads);
	else
		write_threads(page);
}
