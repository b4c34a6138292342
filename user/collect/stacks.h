/* Turns the kernel's copy of a stack into places and frames. */
#pragma once

#include "base/cursor.h"
#include "collect/batch.h"
#include "collect/instances.h"
#include "proc/tracker.h"
#include "runtime/stacks.h"

struct bpf_object;
struct stacks;

/* One runtime's share of a stack. */
struct strand {
	struct runtime_stack stack;
	struct instance *instance;
	/* If it has script frames to splice: for each, the number of native frames inside it. */
	u32_vec depths;
	const char *cut_reason; /* NULL unless some of those frames are missing */
};

/* It points into the record that it was read from. */
struct stack_capture {
	struct stack_record record;
	struct cursor kernel_frames;
	struct stack_memory memory;

	/* These are set once it is unwound, and are valid until the next stack is. */
	struct process *process; /* NULL if it has no part in user space */
	unwound_vec *frames;
	size_t hidden_count; /* of the innermost of those; a source may set it, to leave them out */
	enum unwind_end end;
	struct strand *strands; /* one for each runtime in the process */
	size_t strand_count;
	const struct strand *waits_in; /* the runtime that has explained its wait, or NULL */
	struct runtime_wait wait;
};

struct stacks *stacks_new(void);
void stacks_free(struct stacks *stacks);
const struct instances *stacks_instances(const struct stacks *stacks);

/* A record of EVENT_SCRIPT_FRAMES or EVENT_SCRIPT_CODE. */
void stacks_receive(struct stacks *stacks, struct tracker *tracker, const struct event *event,
		    struct cursor *record);

/* Reads the stack record at the cursor. False if there is none. */
bool stack_capture_read(struct cursor *record, struct stack_capture *capture);

/* Unwinds from the capture's registers. The capture must not move afterwards. */
void stacks_unwind(struct stacks *stacks, struct tracker *tracker, const struct event *event,
		   struct stack_capture *capture);

/* Sets the stack, its flag and the cut reason of id, from a capture that is unwound. */
void stacks_add(struct stacks *stacks, const struct event *event,
		const struct stack_capture *capture, struct batch *batch, struct row_id *id);

/* Makes an object that is not loaded yet use the maps that stacks are read with. */
int stacks_share(struct stacks *stacks, struct bpf_object *object);
/* For settings.readers: those that the processes seen so far need, and the expected files. */
uint16_t stacks_needed_readers(const struct stacks *stacks);
void stacks_expect(struct stacks *stacks, struct object *object);
void stacks_expect_any(struct stacks *stacks);

/* It hears of every mapping and of every process that is forgotten, and a few times a second. */
void stacks_mapped(struct stacks *stacks, struct process *process, const struct mapping *mapping);
void stacks_forget(struct stacks *stacks, struct process *process);
void stacks_tick(struct stacks *stacks);
/* For each time that the collector wakes. Returns how soon the runtimes want it to wake again. */
uint64_t stacks_poll(struct stacks *stacks);
void stacks_add_health(const struct stacks *stacks, struct report *report);
