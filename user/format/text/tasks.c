#include "format/text/tasks.h"

#include "format/text/table.h"
#include "report/merge.h"
#include "report/task_groups.h"

#define CHAIN_MAX_STEPS 1024
#define USUAL_LOCK_LINES 4
#define USUAL_BUSY_LINES 4
#define USUAL_STACKS 5
#define USUAL_IDLE_LINES 10
#define USUAL_LISTED_TASKS 6

struct tasks_page {
	const struct page *page;
	const struct report *report;
	task_group_vec groups;
	bool has_several_processes;
};

static size_t limit_of(const struct tasks_page *tasks, size_t usual)
{
	return tasks->page->style->max_rows ?: usual;
}

static const char *noun_of(const struct report *report, const struct report_task *task)
{
	return report_string(report, report_row_id(report, task->row)->name);
}

/* Its name, or else its id. */
static const char *label_of(const struct report *report, const struct report_task *task,
			    struct short_text *buffer)
{
	*buffer = format_integer(task->id);
	return task->name ? report_string(report, task->name) : buffer->text;
}

/* "goroutine 34" or "40 goroutines", and the process if there are several. */
static char *describe_group(const struct tasks_page *tasks, const struct task_group *group)
{
	const char *noun = noun_of(tasks->report, group->first);
	struct short_text buffer;
	AUTO_FREE char *who =
		group->tasks.count == 1 ?
			xasprintf("%s %s", noun, label_of(tasks->report, group->first, &buffer)) :
			xasprintf("%s %ss", format_count(group->tasks.count).text, noun);

	if (!tasks->has_several_processes)
		return take(who);
	return xasprintf("%s of pid %u (%s)", who, group->pid,
			 page_key(tasks->page, group->first->row, "comm", &buffer));
}

/* "main.fetch (shop.go:25)" */
static char *describe_frame(const struct report *report, const struct frame *frame)
{
	AUTO_FREE char *label = frame_label(report, frame);

	if (!frame->file || !frame->line)
		return take(label);
	return xasprintf("%s (%s:%u)", label, path_base(report_string(report, frame->file)),
			 frame->line);
}

static char *describe_site(const struct report *report, const struct report_task *task)
{
	const struct frame *site = report_task_frame(report, task->site);

	return site ? describe_frame(report, site) : xstrdup("an unknown place");
}

static char *describe_lock(const struct report *report, const struct report_task *waiter)
{
	return xasprintf("%s%s%s", report_string(report, waiter->wait_kind),
			 waiter->wait_object ? " " : "",
			 report_string(report, waiter->wait_object));
}

/* The runtime's own word for the wait, or else the task's state. */
static const char *reason_of(const struct page *page, const struct report_task *task,
			     struct short_text *buffer)
{
	uint32_t reason = task->wait_reason ?: task->wait_kind;

	return reason ? report_string(page->report, reason) :
			page_key(page, task->row, "state", buffer);
}

/* "waiting for mutex cache_lock in get (shop.py:41)" or "in main.fetch (shop.go:25) [select]" */
static char *describe_wait(const struct tasks_page *tasks, const struct report_task *task)
{
	const struct report *report = tasks->report;
	AUTO_FREE char *site = describe_site(report, task), *lock = describe_lock(report, task);
	struct short_text buffer;

	if (streq(report_string(report, task->wait_class), TASK_CLASS_LOCK))
		return xasprintf("waiting for %s in %s", lock, site);
	return xasprintf("in %s [%s]", site, reason_of(tasks->page, task, &buffer));
}

static const struct task_group *find_waiters(const struct tasks_page *tasks,
					     const struct report_task *member)
{
	vec_each(&tasks->groups, group)
		if (group->role == ROLE_LOCK_WAITER && group->first->row == member->row &&
		    group->first->wait_object == member->wait_object)
			return group;
	return NULL;
}

/* Whether following each lock to its holder leads back to a task that was passed. This is Brent's
 * method: a mark moves up to the current group after each power of two of steps. */
static bool ends_in_cycle(const struct tasks_page *tasks, const struct task_group *group)
{
	const struct task_group *mark = group;

	for (size_t steps = 1; group && group->peer && steps <= CHAIN_MAX_STEPS; steps++) {
		group = find_waiters(tasks, group->peer);
		if (group == mark)
			return true;
		if (!(steps & (steps - 1)))
			mark = group;
	}
	return false;
}

static char *describe_holder(const struct tasks_page *tasks, const struct task_group *waiters)
{
	const struct report *report = tasks->report;
	AUTO_FREE char *wait = describe_wait(tasks, waiters->peer);
	struct short_text buffer;

	return xasprintf("%sheld by %s %s, %s%s",
			 waiters->first->is_owner_inferred ? "probably " : "",
			 noun_of(report, waiters->peer), label_of(report, waiters->peer, &buffer),
			 wait, ends_in_cycle(tasks, waiters) ? ": a deadlock" : "");
}

static void write_summary_lines(const struct tasks_page *tasks, enum task_role role, size_t limit)
{
	size_t count = 0;

	vec_each(&tasks->groups, group) {
		if (group->role != role || count++ >= limit)
			continue;
		AUTO_FREE char *who = describe_group(tasks, group);
		AUTO_FREE char *wait = describe_wait(tasks, group->first);
		AUTO_FREE char *line = xasprintf("%s %s", who, wait);

		page_wrap(tasks->page, TONE_PLAIN, "  ", line);
		if (role != ROLE_LOCK_WAITER || !group->peer)
			continue;
		AUTO_FREE char *holder = describe_holder(tasks, group);

		page_wrap(tasks->page, TONE_WARNING, "    ", holder);
	}
	page_more(tasks->page, count - MIN(count, limit), "group");
}

static void write_summary(const struct tasks_page *tasks)
{
	size_t counts[ROLE_COUNT] = { 0 };

	vec_each(&tasks->groups, group)
		counts[group->role] += group->tasks.count;
	size_t total = report_task_count(tasks->report);

	page_print(tasks->page, TONE_HEADING,
		   "\nTasks on no thread: %s waiting for a lock, %s in other work, %s idle\n",
		   format_count(counts[ROLE_LOCK_WAITER]).text,
		   format_count(total - counts[ROLE_LOCK_WAITER] - counts[ROLE_IDLE]).text,
		   format_count(counts[ROLE_IDLE]).text);
	write_summary_lines(tasks, ROLE_LOCK_WAITER, limit_of(tasks, USUAL_LOCK_LINES));
	write_summary_lines(tasks, ROLE_BUSY, limit_of(tasks, USUAL_BUSY_LINES));
}

static char *list_members(const struct tasks_page *tasks, const struct task_group *group)
{
	size_t shown = MIN(group->tasks.count, limit_of(tasks, USUAL_LISTED_TASKS));
	char *text = xstrdup("");
	struct short_text buffer;

	for (size_t i = 0; i < shown + (shown < group->tasks.count); i++) {
		AUTO_FREE char *before = text;

		if (i == shown)
			text = xasprintf("%s and %s more", before,
					 format_count(group->tasks.count - shown).text);
		else
			text = xasprintf("%s%s%s", before, i ? ", " : "",
					 label_of(tasks->report,
						  report_task(tasks->report, group->tasks.items[i]),
						  &buffer));
	}
	return text;
}

/* NULL if no task awaits one of the group. */
static char *describe_awaiters(const struct tasks_page *tasks, const struct task_group *group)
{
	const struct report *report = tasks->report;
	const struct report_task *awaited = group->first;
	struct short_text buffers[2];

	for (size_t i = 1; i < group->tasks.count && !awaited->awaiter_count; i++)
		awaited = report_task(report, group->tasks.items[i]);
	const uint64_t *awaiters = report_task_awaiters(report, awaited);

	for (size_t i = 0; awaiters && i < report_task_count(report); i++) {
		const struct report_task *task = report_task(report, i);

		if (task->id != awaiters[0] || report_task_pid(report, task) != group->pid)
			continue;
		AUTO_FREE char *site = describe_site(report, task);
		AUTO_FREE char *others = xasprintf(", and by %s more",
						   format_count(awaited->awaiter_count - 1).text);

		return xasprintf("%s is awaited by %s %s in %s%s",
				 label_of(report, awaited, &buffers[0]), noun_of(report, task),
				 label_of(report, task, &buffers[1]), site,
				 awaited->awaiter_count > 1 ? others : "");
	}
	return NULL;
}

static char *describe_heading(const struct tasks_page *tasks, const struct task_group *group)
{
	const struct report_task *waiter = group->role == ROLE_HOLDER ? group->peer : group->first;
	AUTO_FREE char *who = describe_group(tasks, group);
	AUTO_FREE char *lock = describe_lock(tasks->report, waiter);
	struct short_text buffer;

	if (group->role == ROLE_HOLDER)
		return xasprintf("%s, %sholding %s", who,
				 waiter->is_owner_inferred ? "probably " : "", lock);
	if (group->role == ROLE_LOCK_WAITER)
		return xasprintf("%s, waiting for %s", who, lock);
	return xasprintf("%s [%s]", who, reason_of(tasks->page, group->first, &buffer));
}

/* NULL if none is known to have waited long. */
static char *describe_patience(const struct report *report, const struct task_group *group)
{
	uint64_t longest_ns = 0;

	vec_each(&group->tasks, index)
		longest_ns = MAX(longest_ns, report_task(report, *index)->waited_ns);
	if (longest_ns < NS_PER_S)
		return NULL;
	return xasprintf("%s has waited at least %s", group->tasks.count > 1 ? "one" : "it",
			 format_duration(longest_ns).text);
}

/* NULL if that is not known. */
static char *describe_creator(const struct report *report, const struct task_group *group)
{
	const struct frame *creator = report_task_frame(report, group->first->creator);
	AUTO_FREE char *place = creator ? describe_frame(report, creator) : NULL;

	return place ? xasprintf("created by %s", place) : NULL;
}

/* It frees the text, which may be NULL. */
static void write_remark(const struct page *page, const char *indent, char *text)
{
	if (text)
		page_wrap(page, TONE_FAINT, indent, text);
	free(text);
}

static void write_group(const struct tasks_page *tasks, const struct task_group *group)
{
	const struct page *page = tasks->page;
	AUTO_FREE char *heading = describe_heading(tasks, group);

	putc('\n', page->out);
	page_name(page, TONE_HEADING, heading, page->style->columns);
	putc('\n', page->out);
	if (group->tasks.count > 1)
		write_remark(page, "  ", list_members(tasks, group));
	write_remark(page, "  ", describe_patience(tasks->report, group));
	page_backtrace(page, report_row_id(tasks->report, group->first->row), 0);
	write_remark(page, "        ", describe_creator(tasks->report, group));
	write_remark(page, "        ", describe_awaiters(tasks, group));
}

static void write_stacks(const struct tasks_page *tasks, enum task_role role)
{
	size_t count = 0, limit = limit_of(tasks, USUAL_STACKS);

	vec_each(&tasks->groups, group)
		if (group->role == role && count++ < limit)
			write_group(tasks, group);
	page_more(tasks->page, count - MIN(count, limit), "stack");
}

static void write_idle(const struct tasks_page *tasks)
{
	CLEANUP(table_free) struct table table = { 0 };
	size_t count = 0, limit = limit_of(tasks, USUAL_IDLE_LINES);
	struct short_text buffer;

	table_add_column(&table, "count", true);
	table_add_column(&table, "kind", false);
	if (tasks->has_several_processes)
		table_add_column(&table, "pid", true);
	table_add_column(&table, "wait", false);
	table_add_column(&table, "in", false);
	vec_each(&tasks->groups, group) {
		if (group->role != ROLE_IDLE || count++ >= limit)
			continue;
		AUTO_FREE char *site = describe_site(tasks->report, group->first);

		table_add(&table, "%s", format_count(group->tasks.count).text);
		table_add(&table, "%s", noun_of(tasks->report, group->first));
		if (tasks->has_several_processes)
			table_add(&table, "%u", group->pid);
		table_add(&table, "%s", reason_of(tasks->page, group->first, &buffer));
		table_add(&table, "%s", site);
	}
	if (!count)
		return;
	page_print(tasks->page, TONE_HEADING, "\nIdle tasks\n");
	table_write(&table, tasks->page);
	page_more(tasks->page, count - MIN(count, limit), "group");
	if (tasks->page->style->max_rows)
		write_stacks(tasks, ROLE_IDLE);
}

static bool is_thread(void *context, const struct report *report, uint32_t row)
{
	return !(report_row_id(report, row)->flags & ROW_TASKS);
}

/* The caller frees its groups. */
static struct tasks_page tasks_of(const struct page *page)
{
	struct tasks_page tasks = { page, page->report, report_task_groups(page->report), false };
	int pid = report_key_index(page->report, "pid");

	for (uint32_t row = 1; pid >= 0 && row < page->report->rows.count; row++)
		tasks.has_several_processes |= report_row_id(page->report, row)->keys[pid].bits !=
					       report_row_id(page->report, 0)->keys[pid].bits;
	return tasks;
}

static string_vec explain_group(const struct tasks_page *tasks, const struct task_group *group)
{
	bool has_holder = group->role == ROLE_LOCK_WAITER && group->peer;
	char *all[] = { describe_heading(tasks, group),
			group->role == ROLE_HOLDER ? describe_wait(tasks, group->first) : NULL,
			has_holder ? describe_holder(tasks, group) : NULL,
			describe_patience(tasks->report, group),
			describe_creator(tasks->report, group),
			describe_awaiters(tasks, group) };
	string_vec phrases = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		if (all[i])
			vec_push(&phrases, all[i]);
	if (group->tasks.count > 1) {
		AUTO_FREE char *members = list_members(tasks, group);

		vec_push(&phrases, xasprintf("they are %s", members));
	}
	return phrases;
}

size_t text_explain_tasks(const struct report *report, size_t max_count, task_explainer explainer,
			  void *context)
{
	const struct page page = { report, &(struct output_style){ 0 }, NULL };
	struct tasks_page tasks = tasks_of(&page);
	size_t count = tasks.groups.count;

	for (size_t i = 0; i < MIN(count, max_count); i++) {
		const struct task_group *group = &tasks.groups.items[i];
		CLEANUP(string_vec_free) string_vec phrases = explain_group(&tasks, group);
		bool is_waiter = group->role == ROLE_LOCK_WAITER;

		explainer(context, group, is_waiter && ends_in_cycle(&tasks, group), &phrases);
	}
	task_groups_free(&tasks.groups);
	return count - MIN(count, max_count);
}

void text_write_with_tasks(const struct page *page, void (*write_threads)(const struct page *page))
{
	struct tasks_page tasks = tasks_of(page);
	CLEANUP(report_free_at) struct report *threads = report_new_like(page->report);

	write_summary(&tasks);
	write_stacks(&tasks, ROLE_HOLDER);
	write_stacks(&tasks, ROLE_LOCK_WAITER);
	report_merge(threads, page->report, &(struct merge_options){ .keeps_row = is_thread });
	if (threads->rows.count)
		write_threads(&(struct page){ threads, page->style, page->out });
	write_stacks(&tasks, ROLE_BUSY);
	write_idle(&tasks);
	task_groups_free(&tasks.groups);
}
