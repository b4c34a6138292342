/*
 * A JIT space is all that is known of one process's generated code, from the registries in its
 * memory, its jitdump and its perf map. The collector keeps it current. Any thread may look code
 * up, even after the process is gone.
 */
#pragma once

#include "jit/index.h"
#include "proc/process.h"

struct jit_space;

struct jit_space *jit_space_new(const struct process *process);
struct jit_space *jit_space_ref(struct jit_space *space);
void jit_space_unref(struct jit_space *space);
pid_t jit_space_pid(const struct jit_space *space);

/*
 * A patient space is polled less while it is quiet. It then finds a new perf map up to a second
 * late, and misses what a runtime lists only in its memory in the moment before it dies.
 */
void jit_space_set_patient(struct jit_space *space, bool is_patient);
/* Looks for sources, and reads a bounded part of what is new. Returns whether more is waiting. */
bool jit_space_refresh(struct jit_space *space, struct process *process);
/* An event can be newer than the last refresh. This reads what the jitdump has gained by then. */
void jit_space_reach(struct jit_space *space, uint64_t time_ns);
/* Reads everything that is waiting, but gives up a few seconds after began_ns. */
void jit_space_catch_up(struct jit_space *space, struct process *process, uint64_t began_ns);
/* Drops the lines of the perf map that no sample from horizon_ns on can need, if it has grown. */
void jit_space_shrink(struct jit_space *space, const struct process *process, uint64_t horizon_ns);
/* How long to wait before the next refresh. */
uint64_t jit_space_refresh_delay_ns(const struct jit_space *space);

/* What covered address at time_ns, as far as is known now. It lasts until the space shrinks. */
struct jit_spot jit_space_find(struct jit_space *space, uint64_t address, uint64_t time_ns);
/* The object of one of its images, or NULL. */
struct object *jit_space_image(struct jit_space *space, struct jit_image *image);
/*
 * The unwind rules for the code at an address. *vaddr becomes that address as the rules count it.
 * For the collector's thread.
 */
const struct jit_rules *jit_space_rules(struct jit_space *space, uint64_t address, uint64_t time_ns,
					uint64_t *vaddr);

/* Whether the code at an address is where the runtime starts a stack. For the collector. */
bool jit_space_starts_stack(struct jit_space *space, uint64_t address, uint64_t time_ns);

/* Whether it has any source of names. */
bool jit_space_has_map(const struct jit_space *space);
/* The runtime that makes the code, or NULL if we do not recognise it. */
const struct runtime *jit_space_runtime(struct jit_space *space);
/* Why code may lack names, and how to get them. The caller frees it. */
char *jit_space_advice(struct jit_space *space);
/* Lines and records that were malformed, or beyond a limit. */
uint64_t jit_space_bad_lines(struct jit_space *space);
