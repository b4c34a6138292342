/* System calls. Its options are NULL, or a word_vec of globs on their names. */
#pragma once

#include "collect/job.h"

extern const struct source source_syscalls;

/* Adds what the user left open: the duration as the value, and the details of single calls. */
void syscalls_complete_query(struct query *query);

/* Tells the user if it names no call. */
int syscalls_check_glob(const char *glob);
