/* One step of unwinding through the JVM's generated code. */
#pragma once

#include "arch/architecture.h"
#include "runtime/java/scopes.h"
#include "unwind/rule.h"

/* What stays the same for all frames of one stack. */
struct java_walk {
	struct code_cache *cache;
	uint64_t time_ns;
	const struct stack_memory *memory;
	bool is_clipped; /* the stack was longer than the copy */
	/* Whether an address follows a call instruction in a mapped file. */
	bool (*returns_to_native)(void *context, uint64_t address);
	void *context;
};

struct java_frame {
	struct code_blob *blob; /* NULL if the code that ran there is gone */
	const struct java_method *method; /* NULL in a stub, and between two methods */
	uint64_t scope_pc; /* where the scopes of a compiled frame are found; otherwise 0 */
	int32_t bytecode_index; /* without scopes: -1 if it is not known */
	bool has_frozen_callers; /* it stands for a virtual thread's frames that are not thawed */
	bool lacks_scopes; /* they could not be read, so methods that were inlined are missing */
};

/*
 * Describes the frame that has these registers, and computes its caller's. next_code holds the
 * bytes that were at the program counter, or is empty. The frame is filled in even on failure:
 * -EFAULT if the caller lies outside the copy, and -EINVAL if none can be found.
 */
int java_step(const struct java_walk *walk, const struct registers *registers, bool is_interrupted,
	      const struct code *next_code, struct java_frame *frame, struct registers *caller);

/*
 * The methods that a frame of a sample from time_ns stands for, innermost first. Returns how many
 * there are, and sets the frame's lacks_scopes.
 */
size_t java_frame_scopes(struct code_cache *cache, struct java_frame *frame, uint64_t time_ns,
			 struct scope scopes[static SCOPES_MAX_DEPTH]);
