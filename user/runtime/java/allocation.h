/* Allocations in the Java heap, as the JVM's slow path sees them. */
#pragma once

#include "runtime/allocation.h"

extern const struct runtime_allocation java_allocation;
