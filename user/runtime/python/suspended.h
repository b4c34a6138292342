/* The frames of a task or a greenlet that is not running, and what they say about its wait. */
#pragma once

#include "runtime/python/objects.h"
#include "runtime/stacks.h"
#include "runtime/tasks.h"

#define PY_SUSPENDED_MAX_FRAMES 4096

enum py_origin {
	PY_FROM_PROGRAM,
	PY_FROM_PACKAGE, /* site-packages or dist-packages */
	PY_FROM_SERVER, /* a package that waits for requests on behalf of the program */
	PY_FROM_STANDARD_LIBRARY,
};

struct py_code {
	struct script_code script;
	enum py_origin origin;
	uint32_t local_count, stack_size;
};

/* Two readings of a frame that has not run are equal, so this must have no padding. */
struct py_frame {
	uint64_t address; /* of the _PyInterpreterFrame */
	uint32_t code; /* an index of the look's codes */
	int32_t position;
};

typedef VEC(struct py_frame) py_frame_vec;

/* One look at one process. */
struct py_look {
	struct py_heap heap;
	struct task_list *list;
	const struct process *process;
	struct interner code_addresses, lock_addresses;
	VEC(struct py_code) codes;
	size_t codes_bytes;
	u32_vec lock_names;
	task_frame_vec named;
	uint32_t task_waiter_at; /* the offset of TaskObj.task_fut_waiter, once it is known */
};

void py_look_free(struct py_look *look);

static inline const struct py_code *py_code_of(const struct py_look *look,
					       const struct py_frame *frame)
{
	return &look->codes.items[frame->code];
}

/* Returns false unless a frame that runs Python code lies there. */
bool py_frame_read(struct py_look *look, uint64_t address, struct py_frame *frame);
bool py_frames_are_equal(const py_frame_vec *a, const py_frame_vec *b);

/* A variable, by its index; arguments come first. */
uint64_t py_frame_local(struct py_look *look, const struct py_frame *frame, uint32_t index);
/* The number of values on its stack; negative while the frame is in a call of C that has not saved
 * that. */
int py_frame_depth(struct py_look *look, const struct py_frame *frame);
/* One of those values, from the bottom; 0 if it is not an object. */
uint64_t py_frame_value(struct py_look *look, const struct py_frame *frame, int index);
/* The object that a method is bound to, or 0. */
uint64_t py_bound_object(struct py_heap *heap, uint64_t method);

/* A function in which tasks wait. */
struct py_parking {
	const char *file_glob, *function_glob;
	const char *reason, *kind;
	enum task_class class;
	bool is_usual_in_loops; /* a task that does nothing else waits there for work */
};

/*
 * Sets a task's stack and site from its frames, which are innermost first. Unless its wait_kind is
 * set, it also describes the wait, by the first of the parkings that matches the innermost frame;
 * one without globs ends them and matches any. A lock is that frame's first argument.
 */
void py_describe_task(struct py_look *look, const py_frame_vec *frames,
		      const struct py_parking *parkings, struct parked_task *task);
