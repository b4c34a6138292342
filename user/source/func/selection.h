/* Turns the functions that patterns choose in a file into probes, on the attacher's thread. */
#pragma once

#include "func.h"
#include "uprobe/attacher.h"

/* What is known of the functions of one name. */
struct func_facts {
	/*
	 * How many probes of each cost a call passes. The collector reads all of these at any time.
	 */
	_Atomic uint8_t emulated_probes, stepped_probes;
	atomic_bool is_exact;
	atomic_bool uses_trampoline, uses_sites;
};

struct func_selector {
	/* Why no function may get the kernel's return probe in auto, or NULL. */
	const char *trampoline_ban;
	bool has_sessions;
	struct func_facts facts[FUNC_MAX_NAMES];
	atomic_uint name_count;
	atomic_bool is_over_limit;
	/* Caller probes are asked for one by one, and mostly in the same file. May be NULL. */
	struct code_reader *caller_reader;
};

void func_selector_free(struct func_selector *selector);

void func_select(struct func_selector *selector, struct job *job, struct object *object,
		 struct selection *selection);

/* Places a caller probe at a return address. A call through a pointer may also reach other, hotter
 * functions, so it gets one only with allows_indirect. */
void func_select_caller_probe(struct func_selector *selector, struct job *job,
			      struct object *object, uint64_t file_offset, bool allows_indirect);
