/* Finds where a script's frames belong among the native ones. */
#pragma once

#include "runtime/runtime.h"

/*
 * Sets, for each script frame, how many native frames lie inside it; so the numbers never fall.
 * is_loop has an entry for each native frame.
 */
void splice_frames(const struct interpreter_file *file, const struct mixed_stack *stack,
		   const bool *is_loop, uint32_t *depths);
