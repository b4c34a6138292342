/* The runtimes that can name their code, and how to ask each. */
#pragma once

#include "proc/process.h"

struct jit_runtime {
	const char *file_glob; /* a file that it maps */
	const char *remedy; /* for code without names; PID stands for the process */
	const char *frame_pointer_remedy; /* NULL if its code always keeps one */
	const char *first_frames[2]; /* both or none: in the names of code that nothing calls */
	bool map_goes_stale; /* it is written on demand, and not kept up */
};

/* NULL if we do not recognise it. */
const struct jit_runtime *jit_runtime_of(const struct process *process);
/* The caller frees it. */
char *jit_runtime_remedy(const struct jit_runtime *runtime, pid_t pid);
