#include "report/tasks.h"

void task_table_free(struct task_table *table)
{
	if (!table)
		return;
	vec_free(&table->tasks);
	vec_free(&table->awaiters);
	free(table);
}

void report_add_task(struct report *report, const struct report_task *task,
		     const uint64_t *awaiters)
{
	struct task_table *table = report->task_table =
		report->task_table ?: xcalloc(1, sizeof(*table));

	if (table->tasks.count == REPORT_MAX_TASKS ||
	    table->awaiters.count + task->awaiter_count > REPORT_MAX_TASKS) {
		report_add_note(report, "only the first %d tasks are listed one by one",
				REPORT_MAX_TASKS);
		return;
	}
	vec_push(&table->tasks, *task);
	vec_last(&table->tasks)->first_awaiter = table->awaiters.count;
	for (size_t i = 0; i < task->awaiter_count; i++)
		vec_push(&table->awaiters, awaiters[i]);
}

const struct frame *report_task_frame(const struct report *report, uint32_t stack)
{
	return stack ? report_frame(report, report_stack(report, stack).frames[0]) : NULL;
}

uint32_t report_task_pid(const struct report *report, const struct report_task *task)
{
	int index = report_key_index(report, "pid");
	const struct row_id *id = report_row_id(report, task->row);

	return index >= 0 && id->keys[index].type == KEY_SIGNED ? id->keys[index].bits : 0;
}

void report_merge_tasks(struct report *to, const struct report *from, const u32_vec *rows,
			uint32_t (*import_stack)(void *context, uint32_t stack), void *context)
{
	for (size_t i = 0; i < report_task_count(from); i++) {
		const struct report_task *original = report_task(from, i);
		struct report_task task = *original;

		task.row = rows->items[task.row];
		if (task.row == INTERN_NONE || !(report_row_id(to, task.row)->flags & ROW_TASKS))
			continue;
		for (size_t string = 0; string < TASK_STRING_COUNT; string++)
			task.strings[string] = report_import_string(to, from, task.strings[string]);
		task.site = task.site ? import_stack(context, task.site) : 0;
		task.creator = task.creator ? import_stack(context, task.creator) : 0;
		report_add_task(to, &task, report_task_awaiters(from, original));
	}
}
