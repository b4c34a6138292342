/* Keeps the JIT names of a target's processes current. For the collector's thread. */
#pragma once

#include "proc/process.h"

struct jit_watch;

struct jit_watch *jit_watch_new(void);
void jit_watch_free(struct jit_watch *watch);

/* It hears of every mapping. A process that makes code is followed until it is forgotten. */
void jit_watch_mapped(struct jit_watch *watch, struct process *process,
		      const struct mapping *mapping);
void jit_watch_forget(struct jit_watch *watch, struct process *process);

/* Reads new names. Returns the nanoseconds after which that is worth doing again. */
uint64_t jit_watch_refresh(struct jit_watch *watch);
/* Reads all that there is, for a report that is about to be made. */
void jit_watch_catch_up(struct jit_watch *watch);
uint64_t jit_watch_bad_lines(const struct jit_watch *watch);
