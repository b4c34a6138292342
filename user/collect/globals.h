/* Tells a job's programs where the globals of its uaddr() expressions are; see global_key.h. */
#pragma once

#include "proc/process.h"
#include "report/report.h"

struct bpf_object;
struct globals;

/* The names must outlive it. NULL if there are none, which all these functions accept. */
struct globals *globals_new(const word_vec *names);
void globals_free(struct globals *globals);

/* Sizes an opened object's map, or leaves the map out. */
void globals_prepare(struct globals *globals, struct bpf_object *object);

/* Once the objects are loaded, these tell of a file that a process will map, or has mapped. */
void globals_expect(struct globals *globals, struct object *file);
void globals_mapped(struct globals *globals, const struct process *process,
		    const struct mapping *mapping);

/* Names those that no file has had so far: to the user, only once, or in a report. */
void globals_warn(struct globals *globals);
void globals_add_notes(const struct globals *globals, struct report *report);
