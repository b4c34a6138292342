#include "runtime/tasks.h"

#define LOOK_MAX_CPU_NS (10 * NS_PER_S)
#define LIST_MAX_BYTES (256 * MIB)

void task_list_free(struct task_list *list)
{
	vec_free(&list->tasks);
	vec_free(&list->claims);
	vec_free(&list->links);
	interner_free(&list->strings);
	interner_free(&list->stacks);
}

void task_list_reset(struct task_list *list)
{
	task_list_free(list);
	intern(&list->strings, "", 0);
	intern(&list->stacks, "", 0);
	list->stride = 1;
	list->missed = NULL;
	list->deadline_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + LOOK_MAX_CPU_NS;
}

bool task_list_is_spent(struct task_list *list)
{
	size_t bytes = list->strings.bytes + list->stacks.bytes +
		       list->claims.count * sizeof(*list->claims.items);

	if (bytes < LIST_MAX_BYTES && !memory_is_short() &&
	    clock_ns(CLOCK_THREAD_CPUTIME_ID) < list->deadline_ns)
		return false;
	list->missed = "reading its tasks took over 10 s or 256 MiB, so only some are listed";
	return true;
}

uint32_t task_list_add_string(struct task_list *list, const char *text)
{
	return text ? intern(&list->strings, text, strlen(text)) : 0;
}

uint32_t task_list_add_stack(struct task_list *list, const struct task_frame *frames, size_t depth)
{
	return depth ? intern(&list->stacks, frames, depth * sizeof(*frames)) : 0;
}

size_t task_list_first(struct task_list *list, size_t count)
{
	if (count > TASKS_MAX_COUNT) {
		list->missed = "it has more than a million tasks, and only that many are listed";
		count = TASKS_MAX_COUNT;
	}
	if (list->sample_count && count > list->sample_count)
		list->stride = (count + list->sample_count - 1) / list->sample_count;
	return list->seed % list->stride;
}
