/*
 * Looks for a file's breakpoints in the memory of a process. A link that the kernel has accepted is
 * no proof that they are there: it skips some mappings without a word, and forgets some processes.
 */
#pragma once

#include "proc/procfs.h"
#include "uprobe/probed_files.h"

enum breakpoint_state {
	BREAKPOINTS_PRESENT, /* or there is nothing to see: the process or the mapping has gone */
	BREAKPOINTS_MISSING, /* memory holds the file's own bytes */
	BREAKPOINTS_SHARED, /* the kernel probes no shared or writable mapping */
	BREAKPOINTS_MOVED, /* other memory has taken the place of the file's code */
	BREAKPOINTS_PATCHED, /* the process has written other code there */
};

/* The executable mappings of a process, as /proc shows them now. */
struct code_map {
	pid_t pid;
	pid_t tid; /* the thread through which it is read; 0 if the process has gone */
	char *text; /* which the records point into */
	VEC(struct mapping_record) records;
};

/* Replaces what the map held. It starts zeroed. */
void code_map_read(struct code_map *map, pid_t pid);
void code_map_free(struct code_map *map);

/* Looks at a sample of the file's probes. Successive rounds take different samples. */
enum breakpoint_state breakpoints_check(const struct code_map *map, const struct probed_file *file,
					size_t round);
