/*
 * The generated code of one process, and the file that names it. The collector keeps it current;
 * any thread may look names up, also after the process is gone.
 */
#pragma once

#include "proc/process.h"

struct jit_space;

struct jit_space *jit_space_new(const struct process *process);
struct jit_space *jit_space_ref(struct jit_space *space);
void jit_space_unref(struct jit_space *space);
pid_t jit_space_pid(const struct jit_space *space);

/*
 * Looks for the perf map if there is none yet, and reads a bounded part of what is new in it.
 * Returns whether more is waiting.
 */
bool jit_space_refresh(struct jit_space *space, struct process *process);
/* Whether the map changed lately, so that it is worth watching closely. */
bool jit_space_is_lively(const struct jit_space *space);

/* The name that covered address at time_ns, or NULL for now. The space owns it. */
const char *jit_space_find(struct jit_space *space, uint64_t address, uint64_t time_ns);

bool jit_space_has_map(const struct jit_space *space);
/* Why code may lack names, and how to get them. The caller frees it. */
char *jit_space_advice(struct jit_space *space);
uint64_t jit_space_bad_lines(struct jit_space *space);
