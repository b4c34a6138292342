/*
 * To get huge pages, some programs copy their own code into anonymous memory at the same address.
 * That looks like JIT code, but the file still has its unwind rules and its names.
 */
#pragma once

#include "proc/process.h"

/*
 * If a mapping of generated code lies where a file with that bias has code, and holds the same
 * bytes, this turns it into a mapping of that file, and returns true.
 */
bool moved_code_match(pid_t tid, struct object *object, uint64_t bias, struct mapping *mapping);

/* The same, for the files that the process has mapped at that place, or had a moment ago. */
bool moved_code_find(const struct process *process, struct mapping *mapping);
