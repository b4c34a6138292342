/* The stacks of a timeline. Each is described once, in the first packet that needs it. */
#pragma once

#include <perfetto.pb-c.h>

#include "encode/protobuf.h"
#include "report/report.h"

/* Zeroed, it is empty. Perfetto's ids are those here plus one. */
struct perfetto_stacks {
	struct interner functions, files, frames, stacks;
	u32_vec path;
};

void perfetto_stacks_free(struct perfetto_stacks *stacks);

/* Adds to a packet what a reader needs for the stack, and returns its id; 0 if it is empty. */
uint32_t perfetto_stacks_add(struct perfetto_stacks *stacks, const struct report *report,
			     struct stack frames, bool shows_plumbing, struct protobuf_pool *pool,
			     Perfetto__Packet *packet);
