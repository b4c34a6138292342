/* Facts about a live process, from /proc. */
#pragma once

#include <sys/types.h>

#include "base/vec.h"

struct process_status {
	char comm[16];
	char state;
	pid_t tgid, parent;
	pid_t innermost_pid; /* what the process itself gets from getpid() */
	uid_t real_uid, fs_uid;
	uint64_t capabilities;
};

int procfs_status(pid_t pid, struct process_status *status);

/* The number after a label, such as "\nino:", in the text of a file. The text may be NULL. */
uint64_t procfs_number(const char *text, const char *label, uint64_t otherwise);

/* 0 if it has none, or is gone. This is much quicker than procfs_status(). */
pid_t procfs_parent(pid_t pid);

/* When the process was forked, in wall-clock time, to the nearest clock tick. */
int procfs_start_time(pid_t pid, uint64_t *unix_ns);

/* Appends the names of a folder's entries that are numbers, such as pids or descriptors. */
void procfs_list(const char *folder, u32_vec *numbers);

/*
 * Returns a live thread of the process, whose main thread may have exited, or 0 if there is none.
 */
pid_t procfs_live_thread(pid_t pid);

/* The rank that an MPI launcher or Slurm gave the process. -EAGAIN while it is still in exec. */
int procfs_rank(pid_t tid, int64_t *rank);

/*
 * The command line or the title of a process, with spaces between its words. One that is longer
 * than CMDLINE_MAX_BYTES ends in "...". NULL for a kernel thread, and for a process that has exited
 * or is still in exec. The caller frees it.
 */
#define CMDLINE_MAX_BYTES 4096
char *procfs_cmdline(pid_t tid);

/* An executable mapping, from /proc/PID/maps or from a side-band record. */
struct mapping_record {
	uint64_t start, end, file_offset;
	uint64_t device, inode;
	const char *path;
	bool is_executable, is_writable, is_shared; /* known only from /proc */
};

/* Parses the next executable mapping from the text of a maps file, in place. */
bool procfs_next_mapping(char **text, struct mapping_record *record);
/* The same for mappings of every kind. */
bool procfs_next_any_mapping(char **text, struct mapping_record *record);
