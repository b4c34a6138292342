/* The target: which processes the user asked to trace. */
#pragma once

#include <sys/types.h>

#include "base/vec.h"

enum target_kind {
	TARGET_NONE,
	TARGET_PIDS,
	TARGET_COMMAND,
	TARGET_CGROUP,
	TARGET_CONTAINER,
	TARGET_ALL,
};

struct target {
	/* From the command line. */
	enum target_kind kind;
	u32_vec pids; /* for a command, its pid once it is started */
	bool follows_children;
	char **argv;
	const char *user;
	const char *cgroup, *container;
	const char *comm_glob;
	word_vec debug_dirs;
	bool keeps_environment; /* --no-jit-env */

	/* Set by the agent: processes outside our PID namespace are not worth a wakeup each. */
	bool ignores_foreign_records;

	/* Set by target_resolve(). */
	char *cgroup_dir; /* in the file system */
	char *cgroup_name; /* as /proc/PID/cgroup spells it */
};

/* Checks that the target exists, and tells the user if it does not. */
int target_resolve(struct target *target);
void target_free(struct target *target);

/* "pid 42 (nginx)", for messages and report headers. */
char *target_describe(const struct target *target);

/* Whether a process may be in the target, when we did not see it being forked. */
bool target_may_cover(const struct target *target, pid_t pid);

/* Whether the process's name passes --comm, if that was given. */
bool target_has_wanted_name(const struct target *target, pid_t pid);

/* Lists the target's current processes from /proc. With by_name, --comm applies too. */
void target_list(const struct target *target, bool by_name, u32_vec *pids);
