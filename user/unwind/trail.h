/*
 * Most of a thread's stack is the same as at its last sample. A trail is the outer part of a stack
 * that has been unwound, with all that decided each step, so that those steps need not be repeated.
 *
 * It holds only plain steps: those by a file's declared rule, whose CFA is the stack pointer or the
 * frame pointer plus a constant, and which find the return address and the saved frame pointer at
 * constant offsets from it. The result of such a step depends on nothing but the file's code at
 * that address, those two registers and those two words. So if a new stack comes to a frame of the
 * trail with the same registers, and every such word further out is unchanged, and every address
 * still lies at the same place in the same file, then unwinding would give exactly the trail's
 * frames. All of that is checked each time. Which thread left the trail therefore does not matter.
 */
#pragma once

#include "unwind/step.h"

struct trail_frame {
	uint64_t pc, sp, fp; /* fp is 0 if it is not known */
	uint64_t object_id, file_offset;
	struct unwound_frame frame;
	/* Where the caller's registers were saved, from the caller's sp; 0 for a register that was
	 * not. The outermost frame has neither. */
	int32_t pc_slot, fp_slot;
	bool has_fp;
};

typedef VEC(struct trail_frame) trail_frame_vec;

struct trail {
	trail_frame_vec frames; /* outermost first */
	uint64_t first_sp;
};

/* The use of a trail while one stack is unwound. */
struct trail_walk {
	struct trail *trail;
	/* How many of the trail's outermost frames hold for this stack, and still lie ahead. */
	size_t valid_count;
	trail_frame_vec fresh; /* the latest run of plain steps, innermost first */
};

/* Checks how much of the trail holds for this input. The walk may be used again and again. */
void trail_begin(struct trail_walk *walk, struct trail *trail, const struct unwind_input *input);

/* If the position is on the trail, this appends it and all its callers, and ends the walk. */
bool trail_join(struct trail_walk *walk, const struct position *at, unwound_vec *frames);

/* Notes a step. The rule is the declared one that made it, or NULL if anything else had a say. */
void trail_step(struct trail_walk *walk, const struct position *callee, const struct rule *rule,
		const struct position *caller);

/* Ends the walk at a frame that its own site and registers show to be the first of its stack. */
void trail_end(struct trail_walk *walk, const struct position *first);
