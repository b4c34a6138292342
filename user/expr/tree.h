/* Building nodes, for this folder alone. */
#pragma once

#include "expr/expr.h"

/* A copy of node on the heap, which takes its children and inherits what they depend on. */
struct expr *expr_node(struct expr node);
