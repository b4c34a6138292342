/*
 * A selector narrows the target for one of the agent's jobs. A process must match one pattern of
 * each field that has any.
 */
#pragma once

#include "base/vec.h"
#include "select.h"

/* A zeroed selector matches every process. */
struct selector {
	VEC(struct path_glob) globs;
};

/* Returns NULL on success. Otherwise returns what is wrong with the pattern, and the remedy. */
const char *selector_add(struct selector *selector, enum select_field field, const char *pattern);
/* Whether any of its patterns is for a cgroup, a container or a pod. */
bool selector_reads_cgroups(const struct selector *selector);
void selector_free(struct selector *selector);
