/*
 * The heap of a CPython 3.11 with two asyncio tasks, built in our own memory and read as a target's
 * would be. The task "holder" is inside `async with lock`, and "waiter" is in Lock.acquire.
 */
#pragma once

#include "runtime/python/settings.h"
#include "runtime/python/tasks.h"
#include "runtime/stacks.h"

#define FAKE_PYTHON_BYTES 16384

struct fake_python {
	uint64_t words[FAKE_PYTHON_BYTES / 8];
	size_t used_words;
	uint64_t string_type, dict_type, code_type, coroutine_type, task_type, plain_type;
	uint64_t runtime, context, lock, holder, waiter, innermost_of_holder;
};

static inline uint64_t fake_allocate(struct fake_python *python, size_t bytes)
{
	python->used_words += (bytes + 7) / 8;
	return (uintptr_t)&python->words[python->used_words - (bytes + 7) / 8];
}

static inline void fake_put(uint64_t object, size_t offset, uint64_t word)
{
	memcpy((char *)object + offset, &word, sizeof(word));
}

static inline uint64_t fake_object(struct fake_python *python, uint64_t type, size_t bytes)
{
	uint64_t object = fake_allocate(python, bytes);

	fake_put(object, 0, 1);
	fake_put(object, 8, type);
	return object;
}

static inline uint64_t fake_type(struct fake_python *python, const char *name, size_t object_bytes)
{
	uint64_t type = fake_object(python, 0, 296), text = fake_allocate(python, strlen(name) + 1);

	memcpy((char *)text, name, strlen(name) + 1);
	fake_put(type, 24, text);
	fake_put(type, 32, object_bytes);
	return type;
}

static inline uint64_t fake_string(struct fake_python *python, const char *text)
{
	uint64_t string = fake_object(python, python->string_type, 48 + strlen(text) + 1);

	fake_put(string, 16, strlen(text));
	fake_put(string, 32, 1 << 2 | 1 << 5 | 1 << 6); /* a byte each, compact, and ASCII */
	memcpy((char *)string + 48, text, strlen(text) + 1);
	return string;
}

/* With one entry, after eight bytes of indices. */
static inline uint64_t fake_dict(struct fake_python *python, const char *key, uint64_t value)
{
	uint64_t dict = fake_object(python, python->dict_type, 48),
		 keys = fake_allocate(python, 56);

	fake_put(dict, 32, keys);
	fake_put(keys, 8, 3 << 8 | 1 << 16);
	fake_put(keys, 24, 1);
	fake_put(keys, 40, fake_string(python, key));
	fake_put(keys, 48, value);
	return dict;
}

/* An object whose first member is given. */
static inline uint64_t fake_box(struct fake_python *python, const char *type, uint64_t member)
{
	uint64_t box = fake_object(python, fake_type(python, type, 48), 48);

	fake_put(box, 16, member);
	return box;
}

/* It has the lock as its only variable, and two values on its stack. All its code is on line 7. */
static inline uint64_t fake_coroutine(struct fake_python *python, const char *name,
				      const char *file, uint64_t below, uint64_t awaited)
{
	uint64_t code = fake_object(python, python->code_type, 192);
	uint64_t lines = fake_object(python, python->plain_type, 40);
	uint64_t coroutine = fake_object(python, python->coroutine_type, 176),
		 frame = coroutine + 80;

	fake_put(lines, 16, 2);
	fake_put(lines, 32, 0x87);
	fake_put(code, 64, 2ULL << 32);
	fake_put(code, 72, 7 | 1ULL << 32);
	fake_put(code, 112, fake_string(python, file));
	fake_put(code, 128, fake_string(python, name));
	fake_put(code, 136, lines);
	fake_put(coroutine, 72, 0xffULL << 24); /* suspended */
	fake_put(frame, 8, fake_dict(python, "the_lock", python->lock));
	fake_put(frame, 32, code);
	fake_put(frame, 56, code + 184);
	fake_put(frame, 64, 3);
	fake_put(frame, 72, python->lock);
	fake_put(frame, 80, below);
	fake_put(frame, 88, awaited);
	return coroutine;
}

static inline uint64_t fake_task(struct fake_python *python, const char *name, uint64_t coroutine)
{
	uint64_t task = fake_object(python, python->task_type, 176);

	fake_put(task, 128, fake_object(python, python->plain_type, 16));
	fake_put(task, 136, coroutine);
	fake_put(task, 144, fake_string(python, name));
	fake_put(task, 152, python->context);
	return task;
}

static inline void fake_add_tasks(struct fake_python *python)
{
	uint64_t exit = fake_box(python, "function", 0), method = fake_box(python, "method", exit);

	fake_put(exit, 32, fake_string(python, "__aexit__"));
	fake_put(method, 24, python->lock);
	python->innermost_of_holder = fake_coroutine(python, "call", "/app.py", 0, python->context);
	python->holder = fake_task(
		python, "holder",
		fake_coroutine(python, "hold", "/app.py", method, python->innermost_of_holder));
	uint64_t acquire = fake_coroutine(python, "Lock.acquire", "/python3.11/asyncio/locks.py", 0,
					  python->context);

	python->waiter = fake_task(python, "waiter",
				   fake_coroutine(python, "wait", "/app.py", method, acquire));
}

/* From _PyRuntime to sys.modules["asyncio.tasks"]._all_tasks.data. */
static inline void fake_register_tasks(struct fake_python *python)
{
	uint64_t set = fake_box(python, "set", 0), table = fake_allocate(python, 64);
	uint64_t weak_set = fake_box(python, "WeakSet", fake_dict(python, "data", set));
	uint64_t module = fake_box(python, "module", fake_dict(python, "_all_tasks", weak_set));
	uint64_t interpreter = fake_allocate(python, 896);

	fake_put(set, 32, 3);
	fake_put(set, 40, table);
	fake_put(table, 0, fake_box(python, "weakref.ReferenceType", python->holder));
	fake_put(table, 48, fake_box(python, "weakref.ReferenceType", python->waiter));
	fake_put(((const uint64_t *)weak_set)[1], 288, 16);
	fake_put(interpreter, 888, fake_dict(python, "asyncio.tasks", module));
	python->runtime = fake_allocate(python, 48);
	fake_put(python->runtime, 40, interpreter);
}

/* It is cleared, so that a damaged pointer in a later heap leads to none of its objects. */
static inline void fake_python_free(struct fake_python *python)
{
	explicit_bzero(python, sizeof(*python));
	free(python);
}

DEFINE_CLEANUP(struct fake_python *, fake_python_free)

/* Whole blocks are read, so it has pages of its own. */
static inline struct fake_python *fake_python_new(void)
{
	struct fake_python *python = aligned_alloc(FAKE_PYTHON_BYTES, 2ULL * FAKE_PYTHON_BYTES);

	if (!python)
		abort();
	memset(python, 0, 2ULL * FAKE_PYTHON_BYTES);
	python->string_type = fake_type(python, "str", 48);
	python->dict_type = fake_type(python, "dict", 48);
	python->code_type = fake_type(python, "code", 184);
	python->coroutine_type = fake_type(python, "coroutine", 80);
	python->task_type = fake_type(python, "_asyncio.Task", 176);
	python->plain_type = fake_type(python, "object", 16);
	python->context = fake_box(python, "_contextvars.Context", 0);
	python->lock = fake_object(python, python->plain_type, 16);
	fake_add_tasks(python);
	fake_register_tasks(python);
	return python;
}

static inline void fake_python_configure(const struct runtime_process *process, void *out)
{
	static const struct {
		unsigned int minor;
		struct python_layout layout, published;
	} versions[] = {
#include "runtime/python/layouts.inc"
	};
	struct python_settings *settings = out;

	settings->runtime = process->bias;
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		if (versions[i].minor == 11)
			settings->layout = versions[i].layout;
}

/* Fills a list, which the caller frees. */
static inline void fake_python_list(const struct fake_python *python, struct task_list *list)
{
	struct runtime runtime = { .reader = &(struct runtime_reader){
					   .configure = fake_python_configure } };
	struct runtime_file file = { .version = "3.11", .is_readable = true };
	struct process process = { 0 };
	void *state = NULL;

	*list = (struct task_list){ .tid = getpid() };
	task_list_reset(list);
	python_tasks.list(
		&(struct runtime_process){ &runtime, &file, &process, .bias = python->runtime },
		&state, list);
}
