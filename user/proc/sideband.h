/* The kernel's news of forks, execs, exits and new executable mappings, in time order. */
#pragma once

#include "proc/perf_event.h"
#include "proc/procfs.h"

enum change_kind {
	CHANGE_FORK,
	CHANGE_EXEC,
	CHANGE_MAIN_THREAD_EXIT,
	CHANGE_MAPPING,
	CHANGE_LOSS, /* some news was dropped */
};

struct change {
	enum change_kind kind;
	uint64_t time_ns;
	pid_t pid, tid;
	pid_t parent;
	struct mapping_record mapping;
};

struct sideband;

int sideband_open(struct sideband **sideband);
void sideband_free(struct sideband *sideband);

/* One for each CPU, readable as soon as there is news. */
const fd_vec *sideband_fds(const struct sideband *sideband);

/* How long the caller may sleep on those. It is short while they are turned off. */
uint64_t sideband_patience_ns(struct sideband *sideband, uint64_t now);

/* Takes the oldest change up to until_ns, a time that has passed. It is valid until the next call.
 */
bool sideband_next(struct sideband *sideband, uint64_t until_ns, struct change *change);
