/* Finds the registries in the files that a process maps, and reads them while it lives. */
#pragma once

#include "jit/registry.h"
#include "proc/process.h"

struct registry {
	const struct registry_type *type;
	uint64_t anchor, current_ns;
	void *state;
};

/* To start, set its index, set memory_fd to -1, and leave the rest zero. */
struct registries {
	struct jit_index *index;
	int memory_fd;
	VEC(struct registry) all;
	size_t examined_mappings; /* how many the process had when all were examined */
	bool has_private; /* a runtime's own, which holds all that it tells debuggers */
	uint64_t changed_ns;
};

void registries_free(struct registries *registries);

/* Works for a few milliseconds at most. Returns whether more is waiting. */
bool registries_refresh(struct registries *registries, const struct process *process);
