/* SPDX-License-Identifier: BSD-2-Clause */
/* What the programs that follow threads through the scheduler share with the loader. */
#pragma once

#include "types.h"

/* The site of an event. */
enum thread_state {
	STATE_RUNNING,
	STATE_RUNNABLE,
	STATE_SLEEPING,
	STATE_IO,
	STATE_STOPPED,
	STATE_COUNT,
};

#define STATE_NAME_BYTES 16
#define STATE_NAMES                                                \
	{                                                          \
		"running", "runnable", "sleeping", "io", "stopped" \
	}

enum wait_mode {
	WAITS_ALL,
	WAITS_AND_RUNNING,
	WAITS_ON_FUTEXES,
	WAITS_SNAPSHOT, /* no time is measured; each thread is sent once */
};

struct wait_settings {
	__u64 long_ns; /* a wait of this length always has a stack of its own */
	__u32 mode; /* an enum wait_mode */
	__u16 follows_children;
	__u16 has_wakers;
};

/*
 * The site of a record of EVENT_WAKES. Its pid, tid and stack are the waker's. Its weight_ns is the
 * tid of the thread that is woken, and its duration_ns is the time_ns of the wake-up that the wait
 * is blamed on (bpf/holds.h), which may be this one; or 0.
 */
enum wake_site {
	WAKE_BY_TARGET,
	WAKE_BY_OTHER, /* only the kernel's frames are sent */
	WAKE_WHILE_IDLE, /* likewise; an interrupt on a CPU that had no thread */
};

/* What the loader's walk over all threads does for each. */
enum visit {
	VISIT_ADOPT, /* starts to follow those of the chosen processes */
	VISIT_CUT, /* sends its wait so far */
	VISIT_CLOSE, /* sends that, and all time that no event has stood for yet */
	VISIT_SNAP, /* sends its stack, unless it is on a CPU */
	VISIT_SNAP_LAST, /* then sends it without one */
	VISIT_FORGET, /* drops its clock, so that it is part of the next snapshot again */
};

#define CHOSEN_MAX_COUNT 65536
