/* The cgroup v2 hierarchy, and the containers that runtimes keep in it or in those of v1. */
#pragma once

#include <sys/types.h>

#include "base/base.h"

#define CONTAINER_ID_LENGTH 64
#define POD_UID_MAX_LENGTH 36
#define HEX_DIGITS "0123456789abcdef"

/* Finds where the hierarchy is mounted, and the name of the cgroup at the top of that mount. */
int cgroup_find_mount(char **dir, char **name);

/* Both give the cgroup's folder and its name in /proc/PID/cgroup. They report their own errors. */
int cgroup_resolve(const char *typed, char **dir, char **name);
int cgroup_find_container(const char *id_prefix, char **dir, char **name);

/* The name of a process's cgroup in v2, or NULL if the process is gone. */
char *cgroup_in_v2_of(pid_t pid);
/* The same; but if only a hierarchy of v1 has the process in a container, its name there. */
char *cgroup_of(pid_t pid);
/* Whether a hierarchy of v1 has that controller, or if it is NULL, any that limits resources. */
bool cgroup_has_v1(const char *controller);
bool cgroup_contains(const char *outer, const char *inner);
bool cgroup_is_populated(const char *dir);
/* The lowest memory.max from our own cgroup upwards, or UINT64_MAX. */
uint64_t cgroup_own_memory_limit(void);

/*
 * Finds the id of the innermost container in a cgroup's name. The result points at 64 characters
 * inside name, or is NULL.
 */
const char *cgroup_container_id(const char *name);
/* The uid of the Kubernetes pod in a cgroup's name, for the caller to free. Or NULL. */
char *cgroup_pod_uid(const char *name);
