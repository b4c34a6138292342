/* Building the nodes of an expression tree. Private to this folder. */
#pragma once

#include "expr/expr.h"

/* Copies node to the heap. The copy owns its children, and inherits the inputs that they read. */
struct expr *expr_node(struct expr node);
