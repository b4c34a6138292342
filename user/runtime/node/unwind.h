/* Steps over V8's frames, and pairs each with the record that the reader has sent for it. */
#pragma once

#include "runtime/node/state.h"
#include "unwind/step.h"

/* The operation of that name in struct runtime_stacks. */
enum step_result node_unwind_frame(const struct runtime_stack *stack, struct unwinder *unwinder,
				   struct position *callee, struct position *caller);
bool node_needs_no_rule(const struct runtime_stack *stack, const struct unwound_frame *frame);
