/* SPDX-License-Identifier: BSD-2-Clause */
/* How BPF programs select the processes of one job. */
#pragma once

#include "types.h"

#define SELECT_MAX_GLOBS 64
#define PATH_GLOB_WORDS 4
#define PATH_GLOB_MAX_ATOMS (64 * PATH_GLOB_WORDS - 1)

/* A flag for a record that is not an event, but says that its process has joined the job. */
#define EVENT_SELECTED (1U << 31)
/* The same, for a running process that has entered the cgroup that the session traces. */
#define EVENT_JOINED (1U << 30)
/* A flag for a record whose only purpose is to wake the loader. */
#define EVENT_WAKE (1U << 29)

enum select_field {
	SELECT_NAME,
	SELECT_EXE,
	SELECT_CGROUP,
	SELECT_CONTAINER, /* these two are found in the cgroup's path */
	SELECT_POD,
	SELECT_FIELD_COUNT,
};

/* Like a comm_glob, but longer, and read backwards: the kernel walks paths from leaf to root. */
struct path_glob {
	__u64 advances[256][PATH_GLOB_WORDS];
	__u64 stays[PATH_GLOB_WORDS];
	__u64 accepts[PATH_GLOB_WORDS];
	__u32 field;
	__u32 is_anchored; /* it must reach the root */
};

_Static_assert(sizeof(struct path_glob) == 8264, "shared layout");
