/* Makes one stack out of a thread's native frames and those of the runtimes in its process. */
#pragma once

#include "collect/stacks.h"

/* Appends the ids, innermost first. Returns why some runtime's frames are not whole, or NULL. */
const char *weave(const struct event *event, const struct stack_capture *capture,
		  struct batch *batch, u32_vec *ids);

/* Has the runtimes read what they need to name the frames of a capture that is unwound. */
void weave_read_names(const struct stack_capture *capture);
