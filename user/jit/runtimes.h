/* The runtimes that can name their code, and how to ask each. */
#pragma once

#include "proc/process.h"

struct jit_runtime {
	const char *file_glob; /* a file that it maps */
	const char *remedy; /* for code without names; PID stands for the process */
	const char *unlisted_remedy; /* for code that its map leaves out; may be NULL */
	const char *frame_pointer_remedy; /* NULL if its code always keeps one */
	const char *first_frames[2]; /* both or none: in the names of code that nothing calls */
};

/* NULL if we do not recognise it. */
const struct jit_runtime *jit_runtime_of(const struct process *process);
/* The caller frees it. */
char *jit_remedy_for(const char *remedy, pid_t pid);
