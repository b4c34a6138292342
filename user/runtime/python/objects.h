/*
 * Reads the objects of a running CPython, 3.11 or later, from outside. Any address may be stale or
 * forged, so what cannot be read is 0, an empty string or an empty list.
 *
 * Memory is read in blocks, which are kept until py_forget() is called. What is known of types is
 * kept for as long as the heap is open, which is one look.
 */
#pragma once

#include "base/intern.h"
#include "runtime/python/settings.h"
#include "runtime/tasks.h"

/* Byte offsets; tools/python_object_layouts.py shows the member that each stands for. One that
 * only some versions have is 0 in the others. */
struct py_layout {
	uint32_t header_bytes, managed_dict_below;
	uint32_t type_name, type_size, type_flags, type_base, type_dict_offset, type_shared_keys;
	uint32_t dict_keys, dict_values, values_items, values_are_valid;
	uint32_t keys_index_bits, keys_kind, keys_count, keys_indices;
	uint32_t set_mask, set_table, list_items, tuple_items, module_dict, weakref_object;
	uint32_t method_function, method_self, builtin_self, function_name;
	uint32_t generator_state, generator_frame;
	int32_t state_created, state_executing; /* between them lie the suspended states */
	uint32_t frame_object_frame, frame_globals, frame_locals;
	uint32_t frame_stack_top, frame_stack_pointer;
	uint32_t code_local_count, code_stack_size;
	uint32_t interpreter_modules, published_modules;
};

/* The types that we know. A subclass counts as its base. */
enum py_kind {
	PY_OTHER,
	PY_STRING,
	PY_INTEGER,
	PY_LIST,
	PY_TUPLE,
	PY_SET,
	PY_DICT,
	PY_CELL,
	PY_WEAKREF,
	PY_MODULE,
	PY_FUNCTION,
	PY_METHOD,
	PY_BUILTIN_METHOD,
	PY_CODE,
	PY_FRAME,
	PY_COROUTINE, /* or an asynchronous generator */
	PY_GENERATOR,
	PY_AWAITABLE_WRAPPER, /* its first member is what it passes an await on to */
	PY_CONTEXT,
	PY_TASK,
	PY_PURE_TASK, /* of the implementation in Python */
	PY_GREENLET,
	PY_GEVENT_MUTEX,
	PY_GEVENT_SEMAPHORE,
};

struct py_type {
	enum py_kind kind;
	uint64_t flags, shared_keys;
	int64_t dict_offset;
	uint32_t size;
	uint32_t known_size; /* of the base class that gives it its kind */
};

struct py_heap {
	struct task_list *list; /* once that is spent, nothing more can be read */
	uint64_t read_count, pauses;
	bool is_spent;
	unsigned int minor;
	bool is_free_threaded;
	uint64_t runtime; /* the address of _PyRuntime */
	struct python_layout core;
	struct py_layout layout;

	struct py_block *blocks;
	uint8_t *block_bytes;
	uint64_t generation;
	struct interner type_addresses;
	VEC(struct py_type) types;
};

/* Returns false if the objects of this version cannot be read. Either way, it must be closed. */
bool py_heap_open(struct py_heap *heap, const struct runtime_process *process,
		  struct task_list *list);
void py_heap_close(struct py_heap *heap);
void py_forget(struct py_heap *heap);

/* On failure it returns false, and out has zeros. */
bool py_read(struct py_heap *heap, uint64_t address, void *out, size_t size);
uint64_t py_word(struct py_heap *heap, uint64_t address);
int32_t py_int(struct py_heap *heap, uint64_t address);

/* An object that has been freed has the kind PY_OTHER. */
struct py_type py_type_of(struct py_heap *heap, uint64_t object);

static inline enum py_kind py_kind_of(struct py_heap *heap, uint64_t object)
{
	return py_type_of(heap, object).kind;
}

/* A str as UTF-8, cut at a kilobyte. The caller frees it. */
char *py_text(struct py_heap *heap, uint64_t object);
bool py_text_is(struct py_heap *heap, uint64_t object, const char *ascii);

/* Appends the members of a list, a tuple or a set, until there are max_count. */
void py_members(struct py_heap *heap, uint64_t object, size_t max_count, u64_vec *members);

uint64_t py_dict_get(struct py_heap *heap, uint64_t dict, const char *key);
/* The first key that has this value. */
uint64_t py_dict_key_of(struct py_heap *heap, uint64_t dict, uint64_t value);
/* An attribute of the object itself, and not of its class. */
uint64_t py_attribute(struct py_heap *heap, uint64_t object, const char *name);

/*
 * During a collection, the links back in its lists hold counts of references. This waits for so
 * many pauses of a millisecond, and returns false once a look has used up all that it may take.
 */
bool py_await_collection(struct py_heap *heap, unsigned int pauses);

/*
 * Visits the nodes of a circular list in which each starts with pointers to the next and the
 * previous. Nodes can move on to a list whose head is among heads and has a higher address, so the
 * walk may end there. As the list changes, a node may be visited twice. Returns false if it changed
 * too much to be followed.
 */
bool py_walk_list(struct py_heap *heap, uint64_t head, const u64_vec *heads,
		  void (*visit)(void *context, uint64_t node), void *context);
