/* Debug files from the servers that DEBUGINFOD_URLS names, through elfutils' client and cache. */
#pragma once

#include "elf/object.h"

bool debuginfod_is_wanted(void);

/* Another thread may watch a download, and end it. */
struct download_control {
	atomic_bool is_cancelled;
	atomic_uint_fast64_t received_bytes;
	uint64_t patience_ns; /* how long a server may send nothing; 0: the client's own limit */
};

/*
 * Waits for a debug file, which has that build id. -ENOENT if no server has it; -ETIME if one was
 * too slow; -ELIBACC if the client library is not installed.
 */
int debuginfod_fetch(const char *build_id, struct download_control *control, struct object **debug);

/* For a caller that can do nothing else meanwhile. It tells the user why it waits or fails. */
struct object *debuginfod_fetch_now(const char *build_id, const char *module);

const char *debuginfod_explain(int error);
