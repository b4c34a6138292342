/* Makes one stack of a thread's native frames and those of its interpreter. */
#pragma once

#include "collect/stacks.h"

/* Appends the ids. Returns why the script's frames are not whole, or NULL. */
const char *weave(const struct scripts *scripts, const struct event *event,
		  const struct stack_capture *capture, struct batch *batch, u32_vec *ids);
