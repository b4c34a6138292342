/* The probes of one process, which are placed and removed by sets. For one thread's use. */
#pragma once

#include "source/memory/pace.h"
#include "source/memory/probe_plans.h"

struct planned_file {
	struct object *object;
	const struct probe_plan *plan;
	bool counts_managed;
	uint8_t first_place; /* is added to the places in its plan's cookies */
};

struct placed_link {
	int fd;
	enum probe_set set;
	uint8_t place; /* of its probe, where each has a link of its own */
};

/* Fill in the first group. All sets then count as placed, so each file gets them as it is added. */
struct placed_probes {
	int program_fd;
	bool has_multi;
	pid_t pid;
	uint8_t slot_number;
	volatile struct watch_slot *slot;
	const struct pace *pace;

	VEC(struct planned_file) files;
	size_t place_count;
	VEC(struct placed_link) links;
	bool is_removed[SET_COUNT];
	string_vec problems; /* sentences, for the caller to take */
};

/* Its probes must have been removed. */
void placed_probes_free(struct placed_probes *probes);

void placed_probes_add_file(struct placed_probes *probes, struct object *object,
			    const struct probe_plan *plan, bool counts_managed);
void placed_probes_place(struct placed_probes *probes, enum probe_set set);
/* Removes the other sets in any case. It takes a tenth of a second or more. */
void placed_probes_remove(struct placed_probes *probes, bool with_mappings);

/* Takes the breakpoints out of the children that have inherited them. It is as slow as removing. */
void placed_probes_sweep_children(struct placed_probes *probes);

/* The hits since the last call of each place that hands out blocks from a pool; 0 for any other. */
void placed_probes_take_pool_hits(struct placed_probes *probes, uint32_t hits[static PLACE_COUNT]);
