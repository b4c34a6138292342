/*
 * For a runtime whose tasks can wait without a thread: goroutines, coroutines, green threads. Such
 * a task is parked. No event tells of it, so the runtime finds it in the process's memory. One
 * reading of all of a process's tasks is a look.
 *
 * The process is never stopped, so a task can run while it is read. The runtime must notice that,
 * and read it again; if it keeps changing, it is listed without frames, as CUT_TASK_CHANGED.
 */
#pragma once

#include "base/intern.h"
#include "runtime/runtime.h"

#define TASKS_MAX_COUNT 1000000
#define TASK_READ_TRIES 4
#define CUT_TASK_CHANGED "task_changed"

/* A native frame has an object, and any other has a function. Frames are interned by their bytes,
 * so this must have no padding. */
struct task_frame {
	struct object *object;
	uint64_t elf_vaddr, function_vaddr;
	uint32_t function, file; /* strings of the list */
	uint32_t line;
	uint32_t is_plumbing;
};

typedef VEC(struct task_frame) task_frame_vec;

enum task_state {
	TASK_PARKED,
	TASK_RUNNABLE, /* it waits only for its turn */
	TASK_IN_SYSCALL, /* it has a thread, so it is reported only if others wait for its lock */
};

enum task_class {
	TASK_WAITS, /* in the middle of some work */
	TASK_WAITS_FOR_LOCK,
	TASK_IS_IDLE, /* it waits for work */
};

struct parked_task {
	const char *noun; /* a constant, such as "goroutine" */
	uint64_t id;
	uint64_t parent; /* the id of the task that created it, or 0 */
	uint32_t name; /* a string; 0 if it has none */
	enum task_state state;

	uint32_t stack;
	const char *cut_reason; /* NULL if the stack is complete */
	/* Stacks of one frame, or 0: the innermost frame of the program's own, as opposed to its
	 * libraries', and the call that created the task. */
	uint32_t site, creator;

	enum task_class class;
	const char *wait_kind; /* a constant, such as "mutex" or "channel"; NULL if it is unknown */
	uint32_t wait_reason; /* a string: the runtime's own words for the wait */
	uint64_t wait_address; /* of the lock or channel; 0 if it is not known */
	uint32_t wait_object; /* a string: its name, if the runtime knows one */
	uint64_t waited_ns; /* a lower bound; 0 if it is not known */
};

/* Locks that record no owner leave traces in the task that holds them. */
struct lock_claim {
	uint64_t lock_address, task;
	uint32_t strength; /* of several claims to one lock, the strongest is believed */
	bool is_inferred; /* the traces can mislead */
};

struct task_link {
	uint64_t awaited, awaiter;
};

/* What a look finds in one process. */
struct task_list {
	/* Given by the caller. */
	pid_t tid; /* a live thread of the process */
	struct unwinder *unwinder;
	size_t stack_max_bytes;
	size_t sample_count; /* if there are more tasks, about this many will do; 0 asks for all */
	uint64_t seed; /* differs from look to look */

	VEC(struct parked_task) tasks;
	size_t stride; /* each task stands for this many; see task_list_first() */
	VEC(struct lock_claim) claims;
	VEC(struct task_link) links;
	struct interner strings, stacks; /* id 0 is the empty one */
	uint64_t deadline_ns; /* in the CPU time of this thread */
	const char *missed; /* if some tasks could not be listed, a clause that says why */
};

struct runtime_tasks {
	/*
	 * Appends the process's parked tasks. *state starts as NULL and lasts from look to look. A
	 * process that has exited, or whose runtime has not started up, has no tasks.
	 */
	void (*list)(const struct runtime_process *process, void **state, struct task_list *list);
	void (*release)(void *state);
};

/* Empties the list, and keeps what the caller has given. */
void task_list_reset(struct task_list *list);
void task_list_free(struct task_list *list);

/* Whether the look has taken too much time or memory, and must end. It then sets missed. */
bool task_list_is_spent(struct task_list *list);

/* NULL is the empty string. */
uint32_t task_list_add_string(struct task_list *list, const char *text);
/* Innermost first. */
uint32_t task_list_add_stack(struct task_list *list, const struct task_frame *frames, size_t depth);

/*
 * For a runtime that is about to go through so many candidates: sets list->stride, and returns the
 * index of the first to read. Only the first TASKS_MAX_COUNT are to be read; it notes if there are
 * more.
 */
size_t task_list_first(struct task_list *list, size_t count);
