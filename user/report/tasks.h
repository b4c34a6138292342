/*
 * The goroutines, coroutines and green threads that a dump has found on no thread. There can be a
 * million, so they are not a row each. All that have the same keys and stack are counted in one
 * row, which has the flag ROW_TASKS and is named for their kind; any format can draw that. What
 * tells them apart is in the report's table of tasks.
 */
#pragma once

#include "report/report.h"

#define REPORT_MAX_TASKS 2000000

/* The values of a task's wait_class. */
#define TASK_CLASS_LOCK "lock"
#define TASK_CLASS_OTHER "other"
#define TASK_CLASS_IDLE "idle"

#define TASK_STRING_COUNT 5

struct report_task {
	uint64_t id;
	uint64_t parent; /* the task that created it; like the two below, 0 if it is not known */
	uint64_t owner; /* the task that holds the lock that it waits for */
	uint64_t waited_ns; /* a lower bound */
	uint32_t row;
	/* Strings. Recordings store them in this order. */
	union {
		struct {
			uint32_t name, wait_kind, wait_reason, wait_object, wait_class;
		};
		uint32_t strings[TASK_STRING_COUNT];
	};
	/* Stacks of one frame, or 0: its innermost frame that is the program's own, and the call
	 * that created it. */
	uint32_t site, creator;
	uint32_t first_awaiter, awaiter_count; /* in the table's awaiters */
	bool is_owner_inferred;
};

struct task_table {
	VEC(struct report_task) tasks;
	u64_vec awaiters;
};

void task_table_free(struct task_table *table);

/* Copies the task, and the ids of the task->awaiter_count tasks that await it. */
void report_add_task(struct report *report, const struct report_task *task,
		     const uint64_t *awaiters);

static inline size_t report_task_count(const struct report *report)
{
	return report->task_table ? report->task_table->tasks.count : 0;
}

static inline const struct report_task *report_task(const struct report *report, size_t index)
{
	return &report->task_table->tasks.items[index];
}

static inline const uint64_t *report_task_awaiters(const struct report *report,
						   const struct report_task *task)
{
	return task->awaiter_count ? report->task_table->awaiters.items + task->first_awaiter :
				     NULL;
}

/* Whether the row only counts what the table of tasks lists one by one. */
static inline bool report_lists_tasks_of(const struct report *report, uint32_t row)
{
	return report_task_count(report) && (report_row_id(report, row)->flags & ROW_TASKS);
}

/* The frame of a task's site or creator, or NULL. */
const struct frame *report_task_frame(const struct report *report, uint32_t stack);
/* The value of the key "pid" in its row, or 0. */
uint32_t report_task_pid(const struct report *report, const struct report_task *task);

/*
 * Adds the tasks of `from` to `to`. rows has the row of `to` for each row of `from`, or INTERN_NONE
 * for one that is left out. import_stack() gives the stack of `to` for one of `from`.
 */
void report_merge_tasks(struct report *to, const struct report *from, const u32_vec *rows,
			uint32_t (*import_stack)(void *context, uint32_t stack), void *context);
