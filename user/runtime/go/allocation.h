/* Go's own heap profile, and where it allocates if that is off. */
#pragma once

#include "runtime/allocation.h"

extern const struct runtime_allocation go_allocation;
