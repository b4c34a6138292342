/* Turns the kernel's copy of a stack into places. */
#pragma once

#include "base/cursor.h"
#include "collect/batch.h"
#include "collect/readers.h"
#include "proc/tracker.h"
#include "records.h"

struct bpf_object;
struct stacks;

/* It points into the record that it was read from. */
struct stack_capture {
	struct stack_record record;
	struct cursor kernel_frames;
	struct stack_memory memory;

	/* Once it is unwound. */
	struct process *process; /* NULL if it has no part in user space */
	unwound_vec *frames;
	enum unwind_end end;
	struct script_stack script;
	bool waits_for_interpreter; /* for its global lock */
};

struct stacks *stacks_new(void);
void stacks_free(struct stacks *stacks);

/* A record of EVENT_SCRIPT_FRAMES or EVENT_SCRIPT_CODE. */
void stacks_receive(struct stacks *stacks, struct tracker *tracker, const struct event *event,
		    struct cursor *record);

/* Reads the stack record at the cursor. False if there is none. */
bool stack_capture_read(struct cursor *record, struct stack_capture *capture);

/* Unwinds from the capture's registers. Its frames are valid until the next call. */
void stacks_unwind(struct stacks *stacks, struct tracker *tracker, const struct event *event,
		   struct stack_capture *capture);

/* Sets the stack, its flag and the cut reason of id, from a capture that is unwound. */
void stacks_add(struct stacks *stacks, const struct event *event,
		const struct stack_capture *capture, struct batch *batch, struct row_id *id);

/* Makes an object that is not loaded yet use the maps that stacks are read with. */
int stacks_share(struct stacks *stacks, struct bpf_object *object);
/* It hears of every mapping and of every process that is forgotten, and a few times a second. */
void stacks_mapped(struct stacks *stacks, struct process *process, const struct mapping *mapping);
void stacks_forget(struct stacks *stacks, struct process *process);
void stacks_tick(struct stacks *stacks);
void stacks_add_health(const struct stacks *stacks, struct report *report);
