/* Tells the kernel side which processes run an interpreter, and holds the frames that it sends. */
#pragma once

#include "base/cursor.h"
#include "runtime/runtime.h"

struct bpf_object;
struct scripts;

struct scripts *scripts_new(void);
void scripts_free(struct scripts *scripts);

/* As the functions of stacks.h. */
int scripts_share(struct scripts *scripts, struct bpf_object *object);
void scripts_mapped(struct scripts *scripts, const struct process *process,
		    const struct mapping *mapping);
void scripts_forget(struct scripts *scripts, const struct process *process);
void scripts_tick(struct scripts *scripts);
void scripts_add_health(struct scripts *scripts, struct report *report);

/* A record of EVENT_SCRIPT_FRAMES or EVENT_SCRIPT_CODE. */
void scripts_receive(struct scripts *scripts, const struct process *process,
		     const struct event *event, struct cursor *record);

/* It is valid until the next record. */
struct script_stack {
	struct interpreter_file *file; /* NULL if the process runs no interpreter that we know */
	uint64_t bias;
	const struct script_frame *frames;
	size_t count;
	struct script_walk walk; /* as it ended */
};

/* The frames that went ahead of an event. */
struct script_stack scripts_find(const struct scripts *scripts, const struct process *process,
				 const struct event *event);
/* For a stack that came with no frames. A process whose stacks all do so gets a note. */
void scripts_count_bare(struct scripts *scripts, const struct process *process,
			const unwound_vec *native);
/* NULL if it was lost. */
const struct script_code *scripts_code(const struct scripts *scripts, uint64_t key);
