/* How tracer memory sees the small objects that CPython keeps in its own pools. */
#pragma once

#include "runtime/allocation.h"

struct code;

/* Appends the places in some machine code at which a block is taken from a pool. */
void python_find_pool_sites(const struct code *code, allocation_site_vec *sites);

extern const struct runtime_allocation python_allocation;
