/*
 * A task drives one coroutine. A suspended coroutine has what it awaits on top of its value stack,
 * which is the next coroutine inwards, until the chain ends at a future: the task's _fut_waiter. A
 * task without one is ready to run.
 */
#include "runtime/python/asyncio.h"

#include "proc/memory.h"

#define THREADS_MAX_COUNT 16384
#define AWAITED_MAX_COUNT TASKS_MAX_COUNT
#define WRAPPERS_MAX_COUNT 8
#define TASK_TAIL_MAX_BYTES 48
/* The argument of the RESUME that follows a yield from or an await; a plain yield has 1. */
#define RESUME_AFTER_DELEGATION 2

/* The section .AsyncioDebug, from 3.14. */
struct published {
	uint64_t task_size, task_name, task_awaited_by, task_is_task, task_awaited_by_is_set;
	uint64_t task_coroutine, task_node;
	uint64_t interpreter_size, interpreter_tasks;
	uint64_t thread_size, thread_loop, thread_running_task, thread_tasks;
};

enum progress {
	IS_GONE, /* it has ended, or it is on a thread */
	IS_SUSPENDED,
	IS_UNREADABLE, /* its coroutine is not one of Python's own */
	IS_CHANGING,
};

struct reading {
	enum progress progress;
	uint64_t waiter, name;
	py_frame_vec frames;
};

static const struct py_parking parkings[] = {
	{ "*/asyncio/locks.py", "Lock.acquire", "asyncio.Lock", "mutex", TASK_WAITS_FOR_LOCK,
	  false },
	{ "*/asyncio/locks.py", "Semaphore.acquire", "asyncio.Semaphore", "semaphore",
	  TASK_WAITS_FOR_LOCK, false },
	{ "*/asyncio/locks.py", "Condition.wait", "asyncio.Condition", "condvar", TASK_WAITS,
	  true },
	{ "*/asyncio/locks.py", "Event.wait", "asyncio.Event", "event", TASK_WAITS, true },
	{ "*/asyncio/queues.py", "Queue.get", "asyncio.Queue.get", "channel", TASK_WAITS, true },
	{ "*/asyncio/queues.py", "Queue.put", "asyncio.Queue.put", "channel", TASK_WAITS, false },
	{ "*/asyncio/tasks.py", "sleep", "sleep", "timer", TASK_WAITS, true },
	{ "*/asyncio/base_events.py", "Server.serve_forever", "serve_forever", "poll", TASK_IS_IDLE,
	  false },
	{ "*/asyncio/@(streams|selector_events|base_events).py", "*", "I/O", "poll", TASK_WAITS,
	  false },
	{ .reason = "future", .kind = "future" },
};

static bool read_published(const struct process *process, struct published *published)
{
	vec_each(&process->mappings, mapping) {
		const struct section *section =
			mapping->object ? object_section(mapping->object, ".AsyncioDebug") : NULL;

		if (section && section->header.sh_size >= sizeof(*published))
			return !object_read_into(mapping->object, section->header.sh_offset,
						 published, sizeof(*published));
	}
	return false;
}

struct list_walk {
	u64_vec *tasks;
	uint64_t node_offset;
};

static void meet_node(void *context, uint64_t node)
{
	struct list_walk *walk = context;

	if (walk->tasks->count <= TASKS_MAX_COUNT)
		vec_push(walk->tasks, node - walk->node_offset);
}

/* Each thread has a list. The interpreter's takes the tasks of threads that have ended. */
static bool find_in_lists(struct py_look *look, uint64_t interpreter, u64_vec *tasks)
{
	struct py_heap *heap = &look->heap;
	struct published published;
	u64_vec heads = { 0 };

	if (!read_published(look->process, &published))
		return false;
	vec_push(&heads, interpreter + published.interpreter_tasks);
	for (uint64_t thread = py_word(heap, interpreter + heap->core.interpreter_threads);
	     thread && heads.count < THREADS_MAX_COUNT;
	     thread = py_word(heap, thread + heap->core.thread_next))
		vec_push(&heads, thread + published.thread_tasks);
	vec_each(&heads, head)
		if (py_word(heap, *head) &&
		    !py_walk_list(heap, *head, &(u64_vec){ head, 1, 1 }, meet_node,
				  &(struct list_walk){ tasks, published.task_node }))
			look->list->missed = "its list of asyncio tasks kept changing; try again";
	vec_free(&heads);
	return true;
}

void asyncio_find_tasks(struct py_look *look, uint64_t interpreter, u64_vec *tasks)
{
	struct py_heap *heap = &look->heap;
	uint64_t modules = py_word(heap, interpreter + heap->layout.interpreter_modules);
	uint64_t module = py_dict_get(heap, modules, "asyncio.tasks");

	if (modules && py_kind_of(heap, modules) != PY_DICT)
		look->list->missed =
			"its modules could not be read, so no asyncio task was looked for";
	if (py_kind_of(heap, module) != PY_MODULE)
		return;
	/* From 3.14, this WeakSet has only the tasks that are not written in C. */
	uint64_t weak_set = py_dict_get(heap, py_word(heap, module + heap->layout.module_dict),
					heap->minor == 11 ? "_all_tasks" : "_scheduled_tasks");
	uint64_t references = py_attribute(heap, weak_set, "data");
	u64_vec members = { 0 };

	py_members(heap, references, TASKS_MAX_COUNT + 1, &members);
	vec_each(&members, member)
		if (py_kind_of(heap, *member) == PY_WEAKREF && tasks->count <= TASKS_MAX_COUNT)
			vec_push(tasks, py_word(heap, *member + heap->layout.weakref_object));
	vec_free(&members);
	if ((weak_set && py_kind_of(heap, references) != PY_SET) ||
	    (heap->minor >= 14 && !find_in_lists(look, interpreter, tasks) &&
	     py_dict_get(heap, modules, "_asyncio")))
		look->list->missed = "its asyncio tasks could not be found";
}

static bool has_frame(enum py_kind kind)
{
	return kind == PY_COROUTINE || kind == PY_GENERATOR;
}

/* A generator that has merely yielded may have another on its stack, which it iterates over. */
static bool is_delegating(struct py_look *look, enum py_kind kind, const struct py_frame *frame)
{
	struct py_heap *heap = &look->heap;
	uint64_t resume = py_word(heap, frame->address + heap->core.frame_position) +
			  (heap->minor < 13 ? 2 : 0);

	return kind == PY_COROUTINE || (py_int(heap, resume) >> 8 & 3) >= RESUME_AFTER_DELEGATION;
}

/* From 3.15 there is an index above it, which is no object. */
static uint64_t find_awaited(struct py_look *look, const struct py_frame *frame)
{
	struct py_heap *heap = &look->heap;
	int depth = py_frame_depth(look, frame);
	uint64_t awaited =
		py_frame_value(look, frame, depth - 1) ?: py_frame_value(look, frame, depth - 2);

	for (int i = 0; i < WRAPPERS_MAX_COUNT && py_kind_of(heap, awaited) == PY_AWAITABLE_WRAPPER;
	     i++)
		awaited = py_word(heap, awaited + heap->layout.header_bytes);
	return awaited;
}

static enum progress read_chain(struct py_look *look, uint64_t object, py_frame_vec *frames)
{
	struct py_heap *heap = &look->heap;
	struct py_frame frame;

	for (enum py_kind kind; has_frame(kind = py_kind_of(heap, object)) &&
				frames->count < PY_SUSPENDED_MAX_FRAMES;) {
		int8_t state = (int8_t)py_int(heap, object + heap->layout.generator_state);

		if (state < heap->layout.state_created || state >= heap->layout.state_executing)
			return frames->count ? IS_CHANGING : IS_GONE;
		if (!py_frame_read(look, object + heap->layout.generator_frame, &frame))
			return IS_CHANGING;
		vec_insert(frames, 0, frame);
		if (state == heap->layout.state_created || !is_delegating(look, kind, &frame))
			break;
		object = find_awaited(look, &frame);
	}
	return IS_SUSPENDED;
}

/*
 * A TaskObj is private, and differs between releases. But task_fut_waiter, task_coro, task_name and
 * task_context always lie in a row near its end, and the type of the last is unmistakable.
 */
static bool find_task_layout(struct py_look *look, uint64_t task, const struct py_type *type)
{
	for (uint32_t below = 8; !look->task_waiter_at && below <= TASK_TAIL_MAX_BYTES; below += 8)
		if (py_kind_of(&look->heap,
			       py_word(&look->heap, task + type->known_size - below)) == PY_CONTEXT)
			look->task_waiter_at = type->known_size - below - 3 * sizeof(uint64_t);
	if (!look->task_waiter_at)
		look->list->missed =
			"its asyncio tasks are laid out in a way that this tracer does not know";
	return look->task_waiter_at;
}

static void read_task(struct py_look *look, uint64_t address, struct reading *reading)
{
	struct py_heap *heap = &look->heap;
	uint64_t coroutine = 0;

	py_forget(heap);
	struct py_type type = py_type_of(heap, address);

	reading->frames.count = reading->waiter = reading->name = 0;
	if (type.kind == PY_TASK && find_task_layout(look, address, &type)) {
		reading->waiter = py_word(heap, address + look->task_waiter_at);
		coroutine = py_word(heap, address + look->task_waiter_at + 8);
		reading->name = py_word(heap, address + look->task_waiter_at + 16);
	} else if (type.kind == PY_PURE_TASK) {
		reading->waiter = py_attribute(heap, address, "_fut_waiter");
		coroutine = py_attribute(heap, address, "_coro");
		reading->name = py_attribute(heap, address, "_name");
		/* None is the only object without attributes that can be there. */
		if (!py_type_of(heap, reading->waiter).dict_offset)
			reading->waiter = 0;
	}
	if (has_frame(py_kind_of(heap, coroutine)))
		reading->progress = read_chain(look, coroutine, &reading->frames);
	else
		reading->progress = reading->waiter ? IS_UNREADABLE : IS_GONE;
}

static bool readings_agree(const struct reading *a, const struct reading *b)
{
	return a->progress == b->progress && a->progress != IS_CHANGING && a->waiter == b->waiter &&
	       py_frames_are_equal(&a->frames, &b->frames);
}

/* From 3.12, a task that was given no name has just its number. */
static uint32_t read_name(struct py_look *look, uint64_t object)
{
	struct py_heap *heap = &look->heap;
	AUTO_FREE char *name = NULL;
	uint64_t tag_at = object + heap->layout.header_bytes;

	if (py_kind_of(heap, object) != PY_INTEGER)
		name = py_text(heap, object);
	else if (py_word(heap, tag_at) >> 3 < 2)
		name = xasprintf("Task-%u", (uint32_t)py_int(heap, tag_at + 8));
	else
		name = xasprintf("Task-%llu",
				 (uint32_t)py_int(heap, tag_at + 8) +
					 (1ULL << 30) * (uint32_t)py_int(heap, tag_at + 12));
	return task_list_add_string(look->list, name);
}

/* Appends the futures that asyncio's own functions wait for on the task's behalf. */
static void find_futures(struct py_look *look, const struct reading *reading, u64_vec *futures)
{
	struct py_heap *heap = &look->heap;

	vec_push(futures, reading->waiter);
	py_members(heap, py_attribute(heap, reading->waiter, "_children"), AWAITED_MAX_COUNT,
		   futures);
	if (!reading->frames.count ||
	    py_code_of(look, reading->frames.items)->origin != PY_FROM_STANDARD_LIBRARY)
		return;
	const char *function = py_code_of(look, reading->frames.items)->script.name;
	uint64_t first = py_frame_local(look, reading->frames.items, 0);

	if (streq(function, "wait_for") || streq(function, "_cancel_and_wait"))
		vec_push(futures, first);
	else if (streq(function, "_wait"))
		py_members(heap, first, AWAITED_MAX_COUNT, futures);
	else if (after_prefix(function, "TaskGroup."))
		py_members(heap, py_attribute(heap, first, "_tasks"), AWAITED_MAX_COUNT, futures);
}

/* Returns whether the task awaits other tasks. */
static bool link_awaited(struct py_look *look, uint64_t address, const struct reading *reading)
{
	u64_vec futures = { 0 };
	size_t known = look->list->links.count;

	find_futures(look, reading, &futures);
	vec_sort(&futures, compare_u64);
	vec_each(&futures, future) {
		enum py_kind kind = py_kind_of(&look->heap, *future);

		if ((kind == PY_TASK || kind == PY_PURE_TASK) &&
		    (future == futures.items || future[-1] != *future) &&
		    look->list->links.count < TASKS_MAX_COUNT)
			vec_push(&look->list->links, { *future, address });
	}
	vec_free(&futures);
	return look->list->links.count > known;
}

/*
 * `async with lock` keeps lock.__aexit__ on the value stack: as a bound method, or from 3.14 as the
 * function and then the lock. It is there from before the lock is taken.
 */
static void claim_locks(struct py_look *look, const struct py_frame *frame,
			const struct parked_task *task)
{
	struct py_heap *heap = &look->heap;

	for (int i = 0, depth = py_frame_depth(look, frame); i + 1 < depth; i++) {
		uint64_t function = py_frame_value(look, frame, i);
		uint64_t lock = py_frame_value(look, frame, i + 1);

		if (py_kind_of(heap, function) == PY_METHOD) {
			lock = py_bound_object(heap, function);
			function = py_word(heap, function + heap->layout.method_function);
		}
		if (lock != task->wait_address && py_kind_of(heap, function) == PY_FUNCTION &&
		    py_text_is(heap, py_word(heap, function + heap->layout.function_name),
			       "__aexit__"))
			vec_push(&look->list->claims, { lock, task->id, .strength = 1 });
	}
}

static void add_reading(struct py_look *look, uint64_t address, const struct reading *reading)
{
	struct parked_task task = { .noun = "task",
				    .id = address,
				    .name = read_name(look, reading->name),
				    .state = reading->waiter ? TASK_PARKED : TASK_RUNNABLE };

	if (reading->progress == IS_CHANGING) {
		task.cut_reason = CUT_TASK_CHANGED;
		vec_push(&look->list->tasks, task);
		return;
	}
	if (reading->progress == IS_UNREADABLE)
		task.cut_reason = CUT_RUNTIME_FRAMES;
	else if (reading->frames.count == PY_SUSPENDED_MAX_FRAMES)
		task.cut_reason = unwind_end_name(UNWIND_FRAME_LIMIT);
	py_describe_task(look, &reading->frames, parkings, &task);
	vec_each(&reading->frames, frame)
		claim_locks(look, frame, &task);
	if (task.state == TASK_RUNNABLE) {
		task.wait_kind = NULL;
		task.wait_address = task.wait_object = task.wait_reason = 0;
		task.class = TASK_WAITS;
	} else if (link_awaited(look, address, reading)) {
		task.wait_kind = "task";
		task.wait_reason = task_list_add_string(look->list, "other tasks");
	}
	vec_push(&look->list->tasks, task);
}

/* A task is believed once two readings in a row agree. */
void asyncio_add_task(struct py_look *look, uint64_t address)
{
	struct reading readings[2] = { 0 }, *last = readings;
	bool is_steady = false;

	read_task(look, address, last);
	for (int try = 1; try <= TASK_READ_TRIES && !is_steady; try++) {
		last = &readings[try % 2];
		read_task(look, address, last);
		is_steady = readings_agree(&readings[0], &readings[1]);
	}
	if (last->progress != IS_GONE) {
		last->progress = is_steady ? last->progress : IS_CHANGING;
		add_reading(look, address, last);
	}
	vec_free(&readings[0].frames);
	vec_free(&readings[1].frames);
}
