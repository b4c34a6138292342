/* Turns one of V8's frames into the functions that it stands for. */
#pragma once

#include "runtime/node/state.h"

/* The operation of that name in struct runtime_stacks. */
bool node_name_frame(const struct runtime_stack *stack, const struct unwound_frame *frame,
		     named_frame_vec *names);
