/*
 * Tells from a row's stack and facts what its wait is for, and where in the program it is.
 *
 * Most threads of a server are idle at any moment, so most of its waiting says nothing. Waits fall
 * into three classes, which reports keep apart. The class comes from the kind of lock where the
 * source knows it, and otherwise from the kernel's frames. A program can also build a lock of its
 * own on epoll or on a semaphore; that is recognised by the name of the function that waits.
 */
#pragma once

#include "report/report.h"

/* In the order in which they are shown. */
enum wait_class {
	WAIT_LOCK,
	WAIT_OTHER, /* for I/O, a peer, a CPU, or something unknown */
	WAIT_IDLE, /* for work or for time to pass: event loops, pools, timers and children */
	WAIT_CLASS_COUNT,
};

/* The strings are constants, or the report's. */
struct wait_view {
	enum wait_class class;
	const char *kind; /* such as "mutex", "socket" or "CPU"; a system call's name; or "" */
	const char *object; /* the lock's name, or "" */
};

/* A thread that is running has the class WAIT_OTHER, and no kind. */
struct wait_view wait_view(const struct report *report, uint32_t row);
/* The same for a row whose frames have been named in another report. */
struct wait_view wait_view_with_stack(const struct report *report, uint32_t row,
				      const struct report *named, uint32_t stack);

/* Whether a frame is of the program or its libraries, and not of the kernel or the toolchain. */
bool frame_is_own(const struct report *report, const struct frame *frame);

/*
 * Names the place of a wait or a wake-up, for the caller to free; "" if there is no stack. It is
 * the innermost own frame. A program's own helpers for waiting and waking say little, so they are
 * shown as the caller and the outermost helper: "heap_update > XactLockTableWait".
 */
char *wait_place(const struct report *report, uint32_t stack);
