/* Debug files from the servers that DEBUGINFOD_URLS names, through elfutils' client and cache. */
#pragma once

#include "elf/object.h"

bool debuginfod_is_wanted(void);

/* Lets another thread watch downloads and cancel them. */
struct download_control {
	atomic_bool is_cancelled;
	atomic_uint_fast64_t received_bytes;
	uint64_t silence_max_ns; /* how long a server may send nothing; 0: the client's own limit */
};

/*
 * Waits for the debug file with that build id. Returns -ENOENT if no server has it, and -ETIME if
 * the download was cancelled or too slow. debuginfod_explain() knows the other errors.
 */
int debuginfod_fetch(const char *build_id, struct download_control *control, struct object **debug);

/* The same for a caller that has to wait. It tells the user why it waits or fails. */
struct object *debuginfod_fetch_now(const char *build_id, const char *module);

/* The cause and the remedy of an error from debuginfod_fetch(). */
const char *debuginfod_explain(int error);
