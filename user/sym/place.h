/*
 * A place stands for a frame from the time that the collector unwinds it until the reporter names
 * it.
 */
#pragma once

#include "jit/space.h"
#include "unwind/unwind.h"

enum place_kind {
	PLACE_FILE,
	PLACE_KERNEL,
	PLACE_KERNEL_UNDER_PROBE, /* it may be a frame of the probe itself, which is left out */
	PLACE_JIT,
	PLACE_UNKNOWN,
};

/*
 * Where a frame was, in terms that outlive its process. It is interned by its bytes, so it must
 * have no padding.
 */
struct place {
	uint64_t kind;
	union {
		struct object *object;
		struct jit_space *jit;
	};
	union {
		/* The generated code that was at the address, if known. */
		const struct jit_code *code;
		const char *name; /* of the file that we could not open */
	};
	uint64_t address; /* an ELF address, a spot's offset, or what else is known */
	uint64_t function_vaddr;
};

/* A place keeps its object, or its JIT space and code, alive between these two. */
void place_hold(const struct place *place);
void place_release(const struct place *place);

struct place place_of(const struct unwound_frame *frame, const struct process *process,
		      uint64_t time_ns);
