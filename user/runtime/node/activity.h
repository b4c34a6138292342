/* What a thread of Node's is doing when it runs no JavaScript, and which of its C++ is plumbing. */
#pragma once

#include "runtime/node/state.h"

/* The operations of these names in struct runtime_stacks. */
const char *node_activity(const struct runtime_stack *stack, const struct runtime_wait *wait);
bool node_is_plumbing(const struct runtime_stack *stack, const struct unwound_frame *frame);
