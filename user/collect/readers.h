/* Tells the kernel side which readers each process needs, and holds the frames that they send. */
#pragma once

#include "collect/instances.h"
#include "runtime/stacks.h"

struct bpf_object;
struct readers;

struct readers *readers_new(struct instances *instances);
void readers_free(struct readers *readers);

/* Makes an object that is not loaded yet use our maps. */
int readers_share(struct readers *readers, struct bpf_object *object);

/* A bit for each kind of reader that some process has needed so far. */
uint16_t readers_needed(const struct readers *readers);
/* Adds those that a file will need, once a process maps it. */
void readers_expect(struct readers *readers, struct object *object);
void readers_expect_any(struct readers *readers);

/* A process has mapped a file; has_gained says whether that gave it an instance. */
void readers_mapped(struct readers *readers, const struct process *process, bool has_gained);
/* Call it while the process still has its instances. */
void readers_forget(struct readers *readers, const struct process *process);
/* Call it a few times a second. */
void readers_tick(struct readers *readers);
void readers_add_notes(const struct readers *readers, struct report *report);

/* A record of EVENT_SCRIPT_FRAMES or EVENT_SCRIPT_CODE. */
void readers_receive(struct readers *readers, const struct process *process,
		     const struct event *event, struct cursor *record);
/* Gives a stack the frames that went ahead of its event. They are valid until the next record. */
void readers_find_frames(const struct readers *readers, const struct instance *instance,
			 struct runtime_stack *stack);
