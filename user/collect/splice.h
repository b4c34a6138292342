/* Finds where a script's frames belong among the native ones. */
#pragma once

#include "runtime/stacks.h"

/*
 * Sets, for each script frame, how many native frames lie inside it; so the numbers never fall.
 * is_loop has an entry for each native frame. Returns false if some loop's frames are missing.
 */
bool splice_frames(const struct runtime_stack *stack, const bool *is_loop, uint32_t *depths);
