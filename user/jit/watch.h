/* Keeps the JIT names of a target's processes current. For the collector's thread. */
#pragma once

#include "proc/process.h"

struct jit_watch;

struct jit_watch *jit_watch_new(void);
void jit_watch_free(struct jit_watch *watch);

/* Call it for every mapping. A process that generates code is followed until jit_watch_forget(). */
void jit_watch_mapped(struct jit_watch *watch, struct process *process,
		      const struct mapping *mapping);
void jit_watch_forget(struct jit_watch *watch, struct process *process);

/*
 * Reads new names, and returns how many nanoseconds to wait before the next call. spares_cpu makes
 * the spaces of all but young processes patient; see jit/space.h.
 */
uint64_t jit_watch_refresh(struct jit_watch *watch, bool spares_cpu);
/*
 * Forgets code that had been replaced by horizon_ns. No earlier sample may be left to name, and no
 * other thread may be looking code up.
 */
void jit_watch_shrink(struct jit_watch *watch, uint64_t horizon_ns);
/* Reads all that there is, for a report that is about to be made. */
void jit_watch_catch_up(struct jit_watch *watch);
uint64_t jit_watch_bad_lines(const struct jit_watch *watch);
