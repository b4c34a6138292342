/* Tells when a JVM has lately freed code or classes, whose addresses may now have other names. */
#pragma once

#include "runtime/java/vm.h"

struct unloading {
	const struct vm *vm;
	uint64_t counter_address; /* 0 if the JVM runs with -XX:-UsePerfData */
	uint64_t count, read_ns;
	uint64_t noticed_ns; /* when we last learned that something had been freed */
};

void unloading_init(struct unloading *unloading, const struct vm *vm);

/* Reads the JVM's count of unloaded classes, unless that has been done since the given time. */
void unloading_refresh(struct unloading *unloading, uint64_t time_ns);

/*
 * Whether something that was first read at one time can be taken for what a sample met at another.
 */
bool unloading_rules_out_reuse(struct unloading *unloading, uint64_t first_seen_ns,
			       uint64_t sample_ns);

/* Whether a check that was made a few seconds before a sample still holds for it. */
bool unloading_has_been_quiet(struct unloading *unloading, uint64_t checked_ns, uint64_t sample_ns);
