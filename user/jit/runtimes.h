/* The runtimes that can write a perf map, and how to ask each. */
#pragma once

#include "proc/process.h"

struct jit_runtime {
	const char *file_glob; /* a file that it maps */
	const char *remedy;
};

/* NULL if we do not recognise it. */
const struct jit_runtime *jit_runtime_of(const struct process *process);
