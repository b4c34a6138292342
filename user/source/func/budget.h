/*
 * Keeps probes from slowing the target too much. Their cost is their hits times what one hit takes
 * on this machine (uprobe/trap_cost.h).
 */
#pragma once

#include "source/func/selection.h"

struct budget;

/* The kernel's counters of calls, a row of them for each group of CPUs. */
struct call_counters {
	const volatile struct func_counter *rows;
	size_t row_count;
	volatile uint8_t *is_muted; /* by name */
};

struct func_counter call_counters_total(const struct call_counters *counters, uint32_t name);

struct budget *budget_new(struct job *job, const struct func_selector *selector,
			  struct call_counters counters);
/* After the attacher is gone. */
void budget_free(struct budget *budget);

/* On the collector's thread, a few times a second. It also counts the job's stepped hits. */
void budget_check(struct budget *budget);
