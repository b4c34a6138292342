/*
 * A registry is a list of images (see image.h) that a runtime keeps in its own memory. It changes
 * while we read it, since we do not stop the process. So every read is checked, and one that fails
 * is tried again later.
 */
#pragma once

#include "jit/index.h"

/* What one call may use, and where it puts what it finds. */
struct registry_visit {
	int memory_fd;
	struct jit_index *index;
	uint64_t since_ns; /* the time of the last complete read; new images are younger */
	uint64_t deadline_ns;
};

enum registry_news {
	REGISTRY_SAME,
	REGISTRY_CHANGED,
	REGISTRY_HAS_MORE, /* the deadline came first */
};

struct registry_type {
	const char *symbol; /* of its anchor, the variable from which the list starts */
	size_t state_bytes; /* zeroed at first */
	enum registry_news (*read)(void *state, uint64_t anchor,
				   const struct registry_visit *visit);
	void (*release)(void *state);
};

/* The list that debuggers know. A runtime may have a private one, which then replaces this. */
extern const struct registry_type registry_gdb;
