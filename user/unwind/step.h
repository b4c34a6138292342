/* One step from a frame to its caller: the tools that the unwinder shares with the runtimes. */
#pragma once

#include "unwind/site.h"
#include "unwind/unwind.h"

/* A frame's registers, and what is known of the code at its program counter. */
struct position {
	struct registers registers;
	bool is_interrupted; /* at an instruction that is yet to run, and not at a return address */
	size_t depth; /* 0 for the innermost frame */
	/* The runtime has been offered no earlier frame of this stack. This need not be the
	 * innermost, which another runtime may have taken. */
	bool is_first_offer;
	struct unwound_frame frame;
	/* NULL outside a file's code. It lies in a cache, and is valid for only one more lookup; so
	 * a runtime that has tried a step for a frame in a file must not then decline. */
	const struct site *site;
};

/* Of the stack that is being unwound. */
const struct unwind_input *unwinder_input(const struct unwinder *unwinder);

/* Sets a position's frame and site, from its registers and is_interrupted. */
void step_locate(struct unwinder *unwinder, struct position *at);

/* Whether a position's address is one that a call, or the kernel, can have left on a stack. */
bool step_looks_like_caller(const struct position *at);

/*
 * On some architectures, finding a return address tells only that the caller's stack pointer lies
 * above it. This raises a located position's to where its own frame pointer and rule put it.
 */
void step_settle_sp(struct position *at);

/* Applies a rule and locates the caller. It fails as rule_apply() does, or with -ELOOP if the
 * caller's frame would not lie above the callee's. */
int step_try_rule(struct unwinder *unwinder, const struct rule *rule, const struct position *callee,
		  struct position *caller);

/* Applies a rule as if the callee's stack pointer were sp, and accepts the result only if it looks
 * like a caller. With an sp of 0, a rule that uses the frame pointer may lead to another stack. */
bool step_by_rule(struct unwinder *unwinder, const struct rule *rule, struct position callee,
		  uint64_t sp, struct position *caller);

/* For generated code that only ever pushes: finds the nearest return address into that file. */
bool step_over_pushes(struct unwinder *unwinder, const struct object *calling_file,
		      const struct position *callee, struct position *caller);
