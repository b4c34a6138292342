/* Which methods, inlined or not, an address in compiled code belongs to. */
#pragma once

#include "runtime/java/code_cache.h"

#define SCOPES_MAX_DEPTH 128

/* Whether the compiler recorded this address as one at which the method can be suspended. */
bool scopes_describe_exactly(const struct code_blob *blob, uint64_t pc);

/*
 * Fills scopes, innermost first, for a sample that was taken at time_ns. Returns how many there
 * are, which is 0 if the address has none, or -ESTALE if they cannot be read. Between two recorded
 * addresses, the later one counts.
 */
int scopes_at(struct code_cache *cache, struct code_blob *blob, uint64_t pc, uint64_t time_ns,
	      struct scope scopes[static SCOPES_MAX_DEPTH]);
