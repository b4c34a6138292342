/* Which processes the user pointed at. */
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
	/* As typed. */
	enum target_kind kind;
	u32_vec pids; /* for a command, its pid once it is started */
	bool follows_children;
	char **argv;
	const char *user;
	const char *cgroup, *container;
	const char *comm_glob;
	word_vec debug_dirs;
	bool keeps_environment; /* of a command: no variables are added for JIT names */

	/* Set by target_resolve(). */
	char *cgroup_dir; /* in the file system */
	char *cgroup_name; /* as /proc/PID/cgroup spells it */
};

/* Checks that the target exists, and tells the user if it does not. */
int target_resolve(struct target *target);
void target_free(struct target *target);

/* "pid 42 (nginx)", for messages and report headers. */
char *target_describe(const struct target *target);

/* Whether a process that we meet for the first time, and did not see born, may belong. */
bool target_may_cover(const struct target *target, pid_t pid);

/* The processes that belong right now, from /proc. by_name applies --comm too. */
void target_list(const struct target *target, bool by_name, u32_vec *pids);
