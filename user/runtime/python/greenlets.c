/*
 * Nothing lists a process's greenlets, so we go through all the objects that the garbage collector
 * tracks. That also finds gevent's semaphores, each of which has a list of its waiters.
 *
 * From version 2, a greenlet object points at a C++ object whose layout is private. In each release
 * so far, that has these words in a row: the five of StackState, the context, and _top_frame, which
 * is set only while the greenlet is switched out. We look for that pattern.
 */
#include "runtime/python/greenlets.h"

#include <fnmatch.h>
#include <inttypes.h>

/* The heads of the generations lie in this much of _gc_runtime_state. */
#define GC_STATE_BYTES 160
#define GC_HEADER_BYTES 16
/* PyGreenlet.pimpl follows the list of weak references and the dict. */
#define PIMPL_AFTER_HEADER 16
#define PIMPL_MAX_WORDS 10
#define SEMAPHORE_MAX_BYTES 256
/* The `with` statements of a frame whose depth is not saved lie among this many values. */
#define UNSAVED_DEPTH 3

/* While a greenlet is switched out, the inner part of its native stack is kept on the heap. */
struct saved_state {
	uint64_t stack_start, stack_stop, stack_copy, stack_saved_bytes, previous_stack;
	uint64_t context, top_frame;
};

static const struct py_parking parkings[] = {
	{ "*/@(gevent/hub|eventlet/greenthread).py", "sleep", "sleep", "timer", TASK_WAITS, true },
	{ "*/gevent/_socket*.py", "*.accept", "accept", "poll", TASK_IS_IDLE, false },
	{ "*/gevent/@(_socket*|?(_)ssl*|select*|os).py", "*", "I/O", "poll", TASK_WAITS, false },
	{ .reason = "switch" },
};

struct search {
	struct py_heap *heap;
	u64_vec *greenlets;
	u64_vec semaphores;
};

bool greenlets_are_loaded(const struct process *process)
{
	vec_each(&process->mappings, mapping)
		if (mapping->object &&
		    !fnmatch("_greenlet.*so", path_base(mapping->object->path), 0))
			return true;
	return false;
}

static bool is_semaphore(enum py_kind kind)
{
	return kind == PY_GEVENT_SEMAPHORE || kind == PY_GEVENT_MUTEX;
}

static void meet_object(void *context, uint64_t node)
{
	struct search *search = context;
	enum py_kind kind = py_kind_of(search->heap, node + GC_HEADER_BYTES);
	u64_vec *found = kind == PY_GREENLET ? search->greenlets :
			 is_semaphore(kind)  ? &search->semaphores :
					       NULL;

	if (found && found->count <= TASKS_MAX_COUNT)
		vec_push(found, node + GC_HEADER_BYTES);
}

/* Cython has laid out the semaphore. Its only list has the switch() method of each waiter. */
static void find_waiters(struct py_heap *heap, uint64_t semaphore, greenlet_wait_vec *waits)
{
	uint32_t size = MIN(py_type_of(heap, semaphore).known_size, SEMAPHORE_MAX_BYTES);
	u64_vec links = { 0 };

	for (uint32_t at = heap->layout.header_bytes; at < size; at += 8)
		if (py_kind_of(heap, py_word(heap, semaphore + at)) == PY_LIST)
			py_members(heap, py_word(heap, semaphore + at), TASKS_MAX_COUNT, &links);
	vec_each(&links, link)
		if (waits->count < TASKS_MAX_COUNT)
			vec_push(waits, { py_bound_object(heap, *link), semaphore, *link });
	vec_free(&links);
}

/* Releases differ in where the heads are, but a head is what its first node points back at. */
static void find_generations(struct py_heap *heap, uint64_t interpreter, u64_vec *heads)
{
	uint64_t state = interpreter + heap->core.interpreter_gc;

	for (int try = 0; try < TASK_READ_TRIES && heads->count < 4; try++) {
		if (try > 0 && !py_await_collection(heap, 10 * try))
			return;
		heads->count = 0;
		for (uint64_t at = state; at < state + GC_STATE_BYTES; at += 8)
			if ((py_word(heap, py_word(heap, at) + 8) & ~3ULL) == at)
				vec_push(heads, at);
	}
}

void greenlets_find(struct py_look *look, uint64_t interpreter, u64_vec *greenlets,
		    greenlet_wait_vec *waits)
{
	struct search search = { &look->heap, greenlets, { 0 } };
	u64_vec heads = { 0 };

	if (look->heap.is_free_threaded) {
		look->list->missed = "the greenlets of a free-threaded Python cannot be found";
		return;
	}
	find_generations(&look->heap, interpreter, &heads);
	bool is_whole = heads.count >= 4;

	/* The youngest come first, so an object that is promoted meanwhile is not missed. */
	vec_each(&heads, head)
		is_whole &= py_walk_list(&look->heap, *head, &heads, meet_object, &search);
	if (!is_whole)
		look->list->missed =
			"its heap kept changing, or is too large, so some greenlets may "
			"not have been found; try again";
	py_forget(&look->heap);
	vec_each(&search.semaphores, semaphore)
		find_waiters(&look->heap, *semaphore, waits);
	vec_free(&search.semaphores);
	vec_free(&heads);
}

static bool find_saved_state(struct py_heap *heap, uint64_t greenlet, struct saved_state *state)
{
	uint64_t pimpl = py_word(heap, greenlet + heap->layout.header_bytes + PIMPL_AFTER_HEADER);

	for (uint64_t at = pimpl; at < pimpl + 8ULL * PIMPL_MAX_WORDS; at += 8)
		if (py_read(heap, at, state, sizeof(*state)) && state->stack_start &&
		    state->stack_start < state->stack_stop &&
		    !state->stack_copy == !state->stack_saved_bytes &&
		    state->stack_saved_bytes <= state->stack_stop - state->stack_start &&
		    py_kind_of(heap, state->top_frame) == PY_FRAME)
			return true;
	return false;
}

/* From 3.12, the frames that mark an entry from C lie on the native stack. */
static bool read_frames(struct py_look *look, const struct saved_state *state, py_frame_vec *frames)
{
	struct py_heap *heap = &look->heap;
	uint64_t at = py_word(heap, state->top_frame + heap->layout.frame_object_frame);
	struct py_frame frame;

	for (size_t steps = 0; at && steps < PY_SUSPENDED_MAX_FRAMES; steps++) {
		if (at - state->stack_start < state->stack_saved_bytes)
			at = state->stack_copy + (at - state->stack_start);
		bool is_entry = heap->core.frame_owner &&
				(uint8_t)py_int(heap, at + heap->core.frame_owner) >=
					heap->core.first_entry_owner;

		if (!is_entry && !py_frame_read(look, at, &frame))
			return false;
		if (!is_entry)
			vec_push(frames, frame);
		at = py_word(heap, at + heap->core.frame_previous);
	}
	return !at;
}

struct reading {
	bool is_parked, is_whole;
	py_frame_vec frames;
};

static void read_greenlet(struct py_look *look, uint64_t address, struct reading *reading)
{
	struct saved_state state;

	py_forget(&look->heap);
	reading->frames.count = 0;
	reading->is_parked = py_kind_of(&look->heap, address) == PY_GREENLET &&
			     find_saved_state(&look->heap, address, &state);
	reading->is_whole = reading->is_parked && read_frames(look, &state, &reading->frames);
}

/* `with lock` keeps the lock's __exit__ on the value stack. An RLock wraps a semaphore. */
static void claim_locks(struct py_look *look, const struct py_frame *frame,
			const struct parked_task *task)
{
	struct py_heap *heap = &look->heap;
	int depth = py_frame_depth(look, frame);

	for (int i = 0; i < (depth < 0 ? UNSAVED_DEPTH : depth); i++) {
		uint64_t value = py_frame_value(look, frame, i);
		uint64_t lock = heap->minor >= 14 ? value : py_bound_object(heap, value);

		if (lock && !is_semaphore(py_kind_of(heap, lock)))
			lock = py_attribute(heap, lock, "_block");
		if (lock && lock != task->wait_address)
			vec_push(&look->list->claims, { lock, task->id, depth < 0 ? 1 : 2, true });
	}
}

static void add_reading(struct py_look *look, uint64_t semaphore, const struct reading *reading,
			struct parked_task *task)
{
	if (semaphore) {
		bool is_mutex = py_kind_of(&look->heap, semaphore) == PY_GEVENT_MUTEX;

		task->class = TASK_WAITS_FOR_LOCK;
		task->wait_kind = is_mutex ? "mutex" : "semaphore";
		task->wait_reason =
			task_list_add_string(look->list, is_mutex ? "Lock" : "Semaphore");
		task->wait_address = semaphore;
	}
	task->cut_reason = reading->is_whole ? NULL : CUT_RUNTIME_FRAMES;
	py_describe_task(look, &reading->frames, parkings, task);
	vec_each(&reading->frames, frame)
		claim_locks(look, frame, task);
}

void greenlets_add(struct py_look *look, uint64_t address, const struct greenlet_wait *wait)
{
	AUTO_FREE char *name = xasprintf("0x%" PRIx64, address);
	struct parked_task task = { .noun = "greenlet",
				    .id = address,
				    .cut_reason = CUT_TASK_CHANGED };
	struct reading readings[2] = { 0 }, *last = readings;
	bool is_steady = false;

	read_greenlet(look, address, last);
	for (int try = 1; try <= TASK_READ_TRIES && !is_steady; try++) {
		last = &readings[try % 2];
		read_greenlet(look, address, last);
		is_steady = readings[0].is_parked == readings[1].is_parked &&
			    py_frames_are_equal(&readings[0].frames, &readings[1].frames);
	}
	if (last->is_parked) {
		task.name = task_list_add_string(look->list, name);
		/* A wait that has ended since it was found has freed its link. */
		bool is_waiting = wait && py_bound_object(&look->heap, wait->link) == address;

		if (is_steady)
			add_reading(look, is_waiting ? wait->semaphore : 0, last, &task);
		vec_push(&look->list->tasks, task);
	}
	vec_free(&readings[0].frames);
	vec_free(&readings[1].frames);
}
