/* perf's side-band records: forks, execs, exits and new executable mappings, in time order. */
#pragma once

#include "proc/perf_event.h"
#include "proc/procfs.h"

enum change_kind {
	CHANGE_FORK,
	CHANGE_EXEC,
	CHANGE_MAIN_THREAD_EXIT,
	CHANGE_MAPPING,
	CHANGE_LOSS, /* the kernel dropped some records */
};

struct change {
	enum change_kind kind;
	uint64_t time_ns;
	pid_t pid, tid;
	pid_t parent;
	struct mapping_record mapping;
};

struct sideband;

/*
 * With ignores_foreign, a storm of records from outside our PID namespace does not wake the caller.
 * Our own records are then seen up to 0.1 s late, so the caller needs another way to wake at an
 * exec.
 *
 * Returns -ELOCKED_MEMORY if not even the smallest buffers may be locked.
 */
int sideband_open(bool ignores_foreign, struct sideband **sideband);
void sideband_free(struct sideband *sideband);

/* How much memory the buffers of all CPUs lock, at their full size. */
size_t sideband_locked_bytes(void);

/* Descriptors of which one becomes readable as soon as there is a record. */
const fd_vec *sideband_fds(const struct sideband *sideband);

/*
 * How long the caller may sleep on those descriptors. It is short during a storm of records.
 * is_urgent says that events are missed until a new mapping is known, as they are with probes.
 */
uint64_t sideband_sleep_limit_ns(struct sideband *sideband, uint64_t now, bool is_urgent);

/*
 * Takes the oldest change up to until_ns, which must be in the past. The path of a mapping is valid
 * until the next call.
 */
bool sideband_next(struct sideband *sideband, uint64_t until_ns, struct change *change);
