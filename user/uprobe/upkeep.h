/*
 * Keeps placed probes alive: it puts back breakpoints that a process has lost, and where that is
 * not possible, tells the user why events are missing. For the attacher's thread.
 */
#pragma once

#include "uprobe/probed_files.h"

/* A process that is believed to map a file. */
struct mapper {
	pid_t pid;
	struct probed_file *file;
};

/* Checks each of them, which are sorted by pid. At the end of a run, may_repair is false. */
void upkeep_check(struct probed_files *files, const struct mapper *mappers, size_t count,
		  bool may_repair);

/*
 * The kernel ties the probes of one process to its main thread, and an exec by any other thread
 * replaces that. This places them again. exec_ns is when it happened.
 */
void upkeep_follow_exec(struct probed_files *files, pid_t pid, uint64_t exec_ns);
