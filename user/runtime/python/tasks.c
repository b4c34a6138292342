#include "runtime/python/tasks.h"

#include <fnmatch.h>

#include "runtime/python/asyncio.h"
#include "runtime/python/greenlets.h"

#define INTERPRETERS_MAX_COUNT 256

static bool has_asyncio_module(const struct process *process)
{
	vec_each(&process->mappings, mapping)
		if (mapping->object &&
		    !fnmatch("_asyncio.*so", path_base(mapping->object->path), 0))
			return true;
	return false;
}

static void sort_without_repeats(u64_vec *addresses)
{
	size_t kept = 0;

	vec_sort(addresses, compare_u64);
	vec_each(addresses, address)
		if (*address && (!kept || addresses->items[kept - 1] != *address))
			addresses->items[kept++] = *address;
	addresses->count = kept;
}

static const struct greenlet_wait *wait_of(const greenlet_wait_vec *waits, uint64_t greenlet)
{
	size_t rank = vec_rank(waits, greenlet, greenlet);

	return rank && waits->items[rank - 1].greenlet == greenlet ? &waits->items[rank - 1] : NULL;
}

static void python_list_tasks(const struct runtime_process *process, void **state,
			      struct task_list *list)
{
	CLEANUP(py_look_free) struct py_look look = { .list = list, .process = process->process };
	bool has_greenlets = greenlets_are_loaded(process->process);
	u64_vec tasks = { 0 }, greenlets = { 0 };
	struct py_heap *heap = &look.heap;
	greenlet_wait_vec waits = { 0 };

	if (!py_heap_open(heap, process, list)) {
		if (has_greenlets || has_asyncio_module(process->process))
			list->missed =
				"asyncio tasks and greenlets cannot be read in this version; "
				"docs/tasks.md lists those in which they can";
		return;
	}
	uint64_t interpreter = py_word(heap, heap->runtime + heap->core.runtime_interpreters);

	for (int i = 0; interpreter && i < INTERPRETERS_MAX_COUNT; i++) {
		asyncio_find_tasks(&look, interpreter, &tasks);
		if (has_greenlets)
			greenlets_find(&look, interpreter, &greenlets, &waits);
		interpreter = py_word(heap, interpreter + heap->core.interpreter_next);
	}
	sort_without_repeats(&tasks);
	sort_without_repeats(&greenlets);
	vec_sort(&waits, compare_u64);
	size_t count = tasks.count + greenlets.count;

	for (size_t i = task_list_first(list, count);
	     i < MIN(count, TASKS_MAX_COUNT) && !heap->is_spent; i += list->stride) {
		if (i < tasks.count)
			asyncio_add_task(&look, tasks.items[i]);
		else
			greenlets_add(&look, greenlets.items[i - tasks.count],
				      wait_of(&waits, greenlets.items[i - tasks.count]));
	}
	vec_free(&tasks);
	vec_free(&greenlets);
	vec_free(&waits);
}

const struct runtime_tasks python_tasks = { .list = python_list_tasks };
