/*
 * Opens the source files that frames name. A target chooses those names, and tracer can read more
 * than the target can, so a page must not become a way to see other files. A file is opened only
 * beneath the target's root, only with the target's own rights, and only if it is source code.
 */
#pragma once

#include "proc/launch.h"
#include "proc/target.h"
#include "report/report.h"

struct source_files;

/* Call it before tracing begins. It notes the roots and users of the processes that were named. */
struct source_files *source_files_of_target(const struct target *target,
					    const struct launch *launch);
/* For a saved report: the files that whoever started tracer can read. */
struct source_files *source_files_of_caller(void);
void source_files_free(struct source_files *files);
DEFINE_CLEANUP(struct source_files *, source_files_free)

/* The function of a struct source_opener, whose context is a struct source_files. */
int source_files_open(void *files, const struct report *report, pid_t pid, const char *path,
		      bool *is_newer);
