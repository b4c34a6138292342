/* The frames of generated code. */
#pragma once

#include "jit/space.h"
#include "sym/namer.h"

/*
 * Appends the ids of the frames at a spot, innermost first. If the code has no name, it appends
 * none and returns false.
 */
bool jit_frames_add(struct jit_space *space, struct jit_spot spot, enum naming_detail detail,
		    struct report *report, u32_vec *frames);

/* Adds a note if many stacks end in generated code. The remedies are those of its runtimes. */
void jit_frames_note_cuts(struct report *report, const word_vec *remedies);
