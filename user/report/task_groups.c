#include "report/task_groups.h"

struct holder {
	const struct report_task *task, *waiter;
	size_t waiter_count;
};

struct grouping {
	const struct report *report;
	/* Tasks that hold a lock, by pid and id; and for each, what waits for it. */
	struct interner holder_ids;
	VEC(struct holder) holders;
	struct interner waiting_functions;
};

/* Returns NULL if there is no such holder, unless it may add one. */
static struct holder *find_holder(struct grouping *grouping, uint32_t pid, uint64_t id,
				  bool may_add)
{
	uint64_t key[] = { pid, id };
	uint32_t index = may_add ? intern(&grouping->holder_ids, key, sizeof(key)) :
				   intern_find(&grouping->holder_ids, key, sizeof(key));

	if (index == INTERN_NONE)
		return NULL;
	vec_extend(&grouping->holders, index + 1);
	return &grouping->holders.items[index];
}

static enum task_role role_by_class(const struct report *report, const struct report_task *task)
{
	const char *class = report_string(report, task->wait_class);

	if (streq(class, TASK_CLASS_LOCK))
		return ROLE_LOCK_WAITER;
	return streq(class, TASK_CLASS_IDLE) ? ROLE_IDLE : ROLE_BUSY;
}

static void meet_waiter(struct grouping *grouping, const struct report_task *task)
{
	const struct report *report = grouping->report;
	const struct frame *site = report_task_frame(report, task->site);

	if (site)
		intern(&grouping->waiting_functions, &site->function, sizeof(site->function));
	if (!task->owner)
		return;
	struct holder *holder =
		find_holder(grouping, report_task_pid(report, task), task->owner, true);

	holder->waiter = holder->waiter ?: task;
	holder->waiter_count++;
}

static bool is_near_waiters(const struct grouping *grouping, uint32_t row)
{
	const struct report *report = grouping->report;
	struct stack stack = report_stack(report, report_row_id(report, row)->stack);

	for (size_t i = 0; i < stack.depth; i++)
		if (intern_find(&grouping->waiting_functions,
				&report_frame(report, stack.frames[i])->function,
				sizeof(uint32_t)) != INTERN_NONE)
			return true;
	return false;
}

static void add_to_group(struct interner *keys, task_group_vec *groups, uint32_t index,
			 struct task_group model)
{
	const struct report_task *waiter = model.role == ROLE_HOLDER ? model.peer : model.first;
	uint32_t key[] = { model.first->row, model.role,
			   model.role <= ROLE_LOCK_WAITER ? waiter->wait_object : 0 };
	uint32_t id = intern(keys, key, sizeof(key));

	vec_extend(groups, id + 1);
	struct task_group *group = &groups->items[id];

	if (group->first)
		group->weight += model.weight;
	else
		*group = model;
	vec_push(&group->tasks, index);
}

static int compare_tasks(const void *left, const void *right, void *report)
{
	const struct report_task *a = report_task(report, *(const uint32_t *)left);
	const struct report_task *b = report_task(report, *(const uint32_t *)right);

	return strverscmp(report_string(report, a->name), report_string(report, b->name)) ?:
		       ORDER(a->id, b->id);
}

static int compare_groups(const void *left, const void *right)
{
	const struct task_group *a = left, *b = right;

	if (a->role != b->role)
		return ORDER(a->role, b->role);
	if (a->is_near_waiters != b->is_near_waiters)
		return b->is_near_waiters - a->is_near_waiters;
	return ORDER(b->weight, a->weight) ?: ORDER(a->first, b->first);
}

static void finish_group(struct grouping *grouping, struct task_group *group)
{
	const struct report *report = grouping->report;

	qsort_r(group->tasks.items, group->tasks.count, sizeof(uint32_t), compare_tasks,
		(void *)report);
	group->first = report_task(report, group->tasks.items[0]);
	if (group->role == ROLE_LOCK_WAITER) {
		const struct holder *holder =
			find_holder(grouping, group->pid, group->first->owner, false);

		group->peer = holder ? holder->task : NULL;
	} else if (group->role != ROLE_HOLDER && is_near_waiters(grouping, group->first->row)) {
		/* Where no holder is known, this is the likeliest, even if it only sleeps. */
		group->is_near_waiters = true;
		group->role = ROLE_BUSY;
	}
}

task_group_vec report_task_groups(const struct report *report)
{
	struct grouping grouping = { .report = report };
	CLEANUP(interner_free) struct interner keys = { 0 };
	task_group_vec groups = { 0 };

	for (uint32_t i = 0; i < report_task_count(report); i++)
		if (role_by_class(report, report_task(report, i)) == ROLE_LOCK_WAITER)
			meet_waiter(&grouping, report_task(report, i));
	for (uint32_t i = 0; i < report_task_count(report); i++) {
		const struct report_task *task = report_task(report, i);
		struct task_group model = { role_by_class(report, task),
					    report_task_pid(report, task), .first = task,
					    .weight = 1 };
		struct holder *holder = find_holder(&grouping, model.pid, task->id, false);

		/* One that holds a lock and waits for another is in two groups. */
		if (!holder || model.role == ROLE_LOCK_WAITER)
			add_to_group(&keys, &groups, i, model);
		if (!holder)
			continue;
		holder->task = task;
		model.role = ROLE_HOLDER;
		model.peer = holder->waiter;
		model.weight = holder->waiter_count;
		add_to_group(&keys, &groups, i, model);
	}
	vec_each(&groups, group)
		finish_group(&grouping, group);
	vec_sort(&groups, compare_groups);
	interner_free(&grouping.holder_ids);
	interner_free(&grouping.waiting_functions);
	vec_free(&grouping.holders);
	return groups;
}

void task_groups_free(task_group_vec *groups)
{
	vec_each(groups, group)
		vec_free(&group->tasks);
	vec_free(groups);
}
