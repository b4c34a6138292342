/* Reads the heap profile that a runtime keeps of itself, and enters its changes in a ledger. */
#pragma once

#include "source/memory/account.h"

/* It does nothing for a runtime that keeps none. */
void own_profile_open(struct account_runtime *runtime, uint64_t bias);
void own_profile_close(struct account_runtime *runtime);

/*
 * The first reading of a process that is older than the run is the baseline. If it turns out to
 * keep no profile, its allocations are sampled by probes instead. The tracker must have been
 * drained since time_ns.
 */
void own_profile_read(struct account *account, struct account_runtime *runtime, uint64_t time_ns);
