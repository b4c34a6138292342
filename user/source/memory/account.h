/* An account is all that a job keeps about one process. It is for the collector's thread. */
#pragma once

#include "collect/collect.h"
#include "source/memory/survivors.h"
#include "source/memory/watch.h"

/* What the kernel says of a process's size. */
struct footprint {
	int64_t resident_bytes; /* anonymous and shared memory, with what is swapped out */
	int64_t mapped_bytes; /* private and writable, whether touched or not */
};

/* A runtime in the process. */
struct account_runtime {
	const struct runtime_file *file; /* it holds a reference to the file's object */
	struct heap_profile *profile; /* while the runtime's own is read; see own_profile.h */
	struct profile_line *lines;
	uint64_t read_ns, next_read_ns;
	uint64_t missed_ns; /* when it was first found to have no profile */
	bool has_read, lacks_profile, is_profile_full;
	bool has_allocated, has_changed_held; /* since the baseline */
};

struct account {
	struct job *job;
	pid_t pid;
	uint64_t born_ns; /* of the process, as the tracker has it; an exec changes it */
	uint64_t ended_ns; /* 0 while it lives */
	bool is_superseded; /* by another account of the same pid */
	bool has_asked_runtime; /* what its sites miss */
	bool was_late; /* it had been running without probes, within the run */

	uint8_t slot;
	struct watch *watch; /* NULL once that is over */
	struct watch_news news; /* the latest, without its lists */
	uint64_t sent_overhead_ns, sent_windows, untracked_frees;
	uint64_t sent_ns; /* when its allocations last went into a batch */
	u64_vec object_ids; /* of the files that the watch knows */
	VEC(struct account_runtime) runtimes;

	/* Stacks are kept unnamed, as the rows of a batch that is never handed over. */
	struct batch *archive;
	VEC(struct site *) sites_by_row;
	struct ledger ledger;
	int table_fd; /* of the kernel's tracked blocks */
	struct inspector inspector;
	uint64_t tidied_ns;

	struct footprint first, last;
};

struct account *account_new(struct job *job, const struct process *process, uint8_t slot,
			    int table_fd);
/* This waits for its watch. */
void account_free(struct account *account);

/* The run starts, or the process has begun another program. */
void account_begin(struct account *account, uint64_t born_ns);
void account_add_file(struct account *account, struct object *object, uint64_t bias,
		      bool counts_managed);

/* The row of a sample in the archive, or INTERN_NONE if a filter drops it. */
uint32_t account_archive(struct account *account, const struct collector *collector,
			 struct sample *sample);
/* The same row with more frames inside its stack. They are ids of the archive. */
uint32_t account_extend_row(struct account *account, uint32_t row, const u32_vec *frames,
			    const char *cut_reason);
struct site *account_site(struct account *account, uint32_t row);

/* Takes in the watch's news. If a window is closing, it takes the prints of the survivors. */
void account_hear_watch(struct account *account);
/* Looks at the process's size, and at up to max_count of its survivors. */
void account_inspect(struct account *account, size_t max_count);
/* Keeps its tables within their bounds. */
void account_tidy(struct account *account, size_t max_blocks);

static inline bool account_is_sampled(const struct account *account)
{
	return account->ledger.closed_windows;
}
