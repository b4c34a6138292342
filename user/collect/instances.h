/* The runtimes that each process of the target holds. We call one in one process an instance. */
#pragma once

#include "report/report.h"
#include "runtime/runtime.h"

#define INSTANCES_PER_PROCESS 8

struct instance {
	struct runtime_process runtime; /* it holds a reference to the file's object */
	uint64_t id; /* of its file and address, so a fork has its parent's */
	uint64_t serial; /* never used twice */
	uint64_t next_attach_ns; /* 0 once attach() has given its final answer */

	bool has_answered; /* its reader has sent frames */
	uint64_t bare_stacks; /* before that, the stacks that were inside it and came without any */
};

typedef VEC(struct instance *) instance_vec;

struct instances;

struct instances *instances_new(void);
/* Every process must have been forgotten. */
void instances_free(struct instances *instances);

/* It hears of every mapping. Returns whether the process has gained an instance. */
bool instances_mapped(struct instances *instances, struct process *process,
		      const struct mapping *mapping);
void instances_forget(struct instances *instances, const struct process *process);

/* In the order in which they were found. It is empty for most processes. */
const instance_vec *instances_of(const struct instances *instances, const struct process *process);
/* Visits them all, process by process. The visitor must not make the tracker learn of anything. */
void instances_each(const struct instances *instances,
		    void (*visit)(void *context, const struct instance *instance), void *context);
/* Attaches an instance that is not attached yet, if that is worth another try. */
void instances_try_attach(struct instances *instances, struct instance *instance);

/* Returns whether some runtime is in a hurry. */
bool instances_poll(struct instances *instances);

void instances_add_notes(struct instances *instances, struct report *report);
