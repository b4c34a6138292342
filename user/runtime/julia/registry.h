/* The list of generated code that Julia 1.12 keeps for its own backtraces. */
#pragma once

#include "jit/registry.h"

extern const struct registry_type registry_julia;
