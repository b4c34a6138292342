/* Groups a dump's tasks by what they do, and puts the groups that explain a stall first. */
#pragma once

#include "report/tasks.h"

/* In the order of interest. */
enum task_role {
	ROLE_HOLDER, /* others wait for a lock that it holds */
	ROLE_LOCK_WAITER,
	ROLE_BUSY, /* it waits in the middle of some work, or for its turn to run */
	ROLE_IDLE,
	ROLE_COUNT,
};

/* Tasks of one row and one role. Holders and waiters are also grouped by the lock. */
struct task_group {
	enum task_role role;
	uint32_t pid;
	u32_vec tasks; /* indexes for report_task(), by name and id */
	const struct report_task *first;
	/* Of a holder: one of the waiters. Of waiters: the holder, or NULL. */
	const struct report_task *peer;
	size_t weight; /* how many tasks are in it, or for a holder, wait for it */
	bool is_near_waiters; /* it is inside a function in which others wait for a lock */
};

typedef VEC(struct task_group) task_group_vec;

/* Sorted by role, and then with the largest first. They point into the report. */
task_group_vec report_task_groups(const struct report *report);
void task_groups_free(task_group_vec *groups);
