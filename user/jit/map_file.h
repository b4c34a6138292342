/* The perf map of a process: finding it, deciding whether to trust it, and keeping up with it. */
#pragma once

#include "jit/perf_map.h"
#include "jit/tail.h"
#include "proc/process.h"

struct map_file {
	struct perf_map map;
	struct tail tail;
	char path[32];
	const char *refusal; /* why the file is not trusted */
	uint64_t looked_ns;
	bool is_patient; /* look for a new file only once a second */
	bool is_final; /* the process has ended, so the file is complete */
};

/* Reads a bounded part of what is new. Returns whether more is waiting. */
bool map_file_refresh(struct map_file *file, struct process *process);
