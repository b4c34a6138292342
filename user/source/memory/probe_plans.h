/* Where the probes go in each file that a watched process maps. Any thread may call these. */
#pragma once

#include "runtime/allocation.h"
#include "source/memory/allocators.h"
#include "uprobe/uprobe_link.h"

/* It does not change once it is made. Its cookies lack their slot. */
struct probe_plan {
	const struct allocator *allocator; /* NULL if the file holds none */
	uprobe_vec entries[SET_COUNT]; /* with the probes on return instructions */
	uprobe_vec trampolines[SET_COUNT];
	size_t probe_count;
	u64_vec function_vaddrs; /* of malloc, new and their like, whether probed or not */

	const struct runtime_allocation *runtime; /* that has sites in the file, or NULL */
	struct pool_layout pools; /* all zero if it has none */
	char *problem; /* a sentence on what will be missed, or NULL */
};

struct plan_options {
	bool follows_blocks; /* otherwise munmap needs no probe */
	bool allows_trampolines;
	size_t max_sites; /* of a runtime, in one file */
};

struct probe_plans;

struct probe_plans *probe_plans_new(struct plan_options options);
void probe_plans_free(struct probe_plans *plans);

/*
 * Makes the plan unless it is known, which can take long. With counts_managed, it is the plan that
 * has nothing but a runtime's sites in its managed heap. NULL if the file is of no interest.
 */
const struct probe_plan *probe_plans_make(struct probe_plans *plans, struct object *object,
					  bool counts_managed);
/* The file's ordinary plan, if that has been made. It is quick. */
const struct probe_plan *probe_plans_find(struct probe_plans *plans, const struct object *object);
