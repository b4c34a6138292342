/*
 * The collector's list of the files that it has asked the attacher's thread to probe. It keeps a
 * file from being asked for twice, and decides when a file is let go.
 */
#pragma once

#include "base/hash.h"
#include "proc/tracker.h"

#define REQUESTS_MAX_COUNT 16384
#define REQUEST_MAX_MAPPERS 4
/* As seen_ns: the user named the file, so it is kept whether or not anything maps it. */
#define REQUEST_IS_PINNED UINT64_MAX

enum request_state {
	REQUEST_QUEUED,
	REQUEST_HAS_PROBES,
	REQUEST_HAS_NO_PROBES,
};

struct request {
	struct request_key {
		uint64_t object_id, pid; /* pid is 0 where probes attach by file */
	} key;
	struct object *object; /* released once it is known to have no probes */
	uint64_t mapped_ns; /* when it was first mapped; 0 before tracing begins */

	/* The collector's. */
	uint64_t seen_ns; /* when a process last had it mapped */
	pid_t mappers[REQUEST_MAX_MAPPERS]; /* the latest processes to map it, newest first; or 0 */
	UT_hash_handle hh;

	/* The attacher's thread sets these. */
	struct attacher *attacher;
	struct probed_file *file;
	_Atomic enum request_state state;

	atomic_bool is_withdrawn;
};

typedef VEC(struct request *) request_vec;

/* Finds or adds the request for a file. NULL if the table is full. */
struct request *requests_find(struct request **table, struct object *object, pid_t pid,
			      bool *is_new);
void request_add_mapper(struct request *request, pid_t pid);
void request_free(struct request *request);

/*
 * Moves the requests that are no longer worth keeping from the table to withdrawn: those last seen
 * before expiry_ns, deleted files that nothing maps, and the oldest beyond the limits.
 */
void requests_sweep(struct request **table, struct tracker *tracker, uint64_t expiry_ns,
		    request_vec *withdrawn);
