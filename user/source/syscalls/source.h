/* System calls. */
#pragma once

#include "source/type.h"

struct syscalls_options {
	string_vec globs; /* on the names of calls; with none, all are traced */
	uint64_t buffer_max_bytes;
	const char *required; /* what a call must have to be counted, such as "a file"; or NULL */
	bool writes_text; /* and the raw arguments, as details of each event */
};

extern const struct source_type source_type_syscalls;
extern const struct source source_syscalls;

/* Tells the user if it names no call. */
int syscalls_check_glob(const char *glob);
