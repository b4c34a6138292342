/* How tracer memory sees the small objects that CPython keeps in its own pools. */
#pragma once

#include "runtime/allocation.h"

extern const struct runtime_allocation python_allocation;
