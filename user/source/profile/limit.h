/*
 * The limit on what a profile may cost its target. The kernel side keeps to it (throttle.h); this
 * sets it, and tells the user when it has lowered the rate or has been exceeded.
 */
#pragma once

#include "source/type.h"

/* --max-overhead was not given. */
#define LIMIT_UNSET UINT64_MAX

struct profile_limit {
	uint64_t percent; /* 0: none */
	bool lowers_rate; /* otherwise there is only a warning */
	bool is_for_agent, has_logged;
};

/* How much of the target's time each tick may take; 0 for any. */
uint64_t profile_limit_allowed_ns(const struct job *job);

/* These serve as a source's operations. */
void profile_limit_tick(struct job *job);
void profile_limit_finish(struct job *job, struct report *batch);
