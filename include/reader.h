/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A reader is the part of a runtime's support that runs in the kernel, at the moment of an event.
 * It reads an interpreter's frames, or finds a stack that the runtime keeps apart from the
 * thread's. The loader tells the kernel side which readers each process needs, in one map entry for
 * each runtime in that process.
 */
#pragma once

#include "types.h"

#define READER_MAX_ENTRIES 32768
#define READERS_PER_PROCESS 4
#define READER_SETTINGS_WORDS 61

/* A process's entries are numbered from 0, without gaps. */
struct reader_key {
	__u32 pid; /* in the loader's PID namespace */
	__u32 index;
};

struct reader {
	/* Tells which file at which address this is. Records carry it, because the process may
	 * have replaced its program since the entry was made. */
	__u64 id;
	__u64 seed; /* of the hashes by which code is known */
	__u32 kind; /* the reader's number, which is also its bit in settings.readers */
	__u32 reuses_code; /* the kernel side sets this; see bpf/runtime/shortcuts.h */
	__u64 settings[READER_SETTINGS_WORDS]; /* the structure in runtime/NAME/settings.h */
};

_Static_assert(sizeof(struct reader) == 512, "shared layout");
