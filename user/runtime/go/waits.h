/* What a parked goroutine waits for, and whether that matters, from the functions on its stack. */
#pragma once

#include "runtime/go/table.h"
#include "runtime/tasks.h"

/* A function on a goroutine's stack. It may be inlined. */
struct go_call {
	const char *function;
	size_t frame; /* the index of the physical frame that it lies in */
};

struct go_wait {
	const char *kind; /* NULL if it is not known */
	enum task_class class;
	/* The index of the innermost call that is the program's own, or else of the one that the
	 * goroutine was started for. */
	size_t site;
	size_t plumbing_frames; /* so many physical frames only park the goroutine */
	/* The first argument of this physical frame, less the offset, is the address of the lock or
	 * the channel. */
	bool has_address;
	size_t address_frame;
	uint32_t address_offset;
};

/* The calls are innermost first. There is at least one. */
struct go_wait go_wait_classify(const struct go_call *calls, size_t count);
