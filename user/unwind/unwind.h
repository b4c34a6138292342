/* Registers and a copy of the stack in, addresses out. It needs no live process or privilege. */
#pragma once

#include "arch/code.h"
#include "proc/process.h"
#include "unwind/rule.h"

/* A stack of 8 MiB holds at most half as many. */
#define UNWIND_MAX_FRAMES (1U << 20)

struct unwind_input {
	const struct process *process;
	uint64_t time_ns;
	struct registers registers;
	struct stack_memory memory;
	uint64_t first_sp; /* the stack pointer with which the process began */
	struct code next_code; /* a few bytes at the program counter */
	const struct object *jit_caller; /* if set, generated code only pushes, and this calls it */
	bool is_clipped; /* the stack was longer than the copy */
	bool has_holes; /* some pages were absent, and read as zero */
};

struct unwound_frame {
	const struct mapping *mapping; /* NULL if there is none; valid until mappings change */
	uint64_t address; /* in the process; for a caller, inside its call instruction */
	uint64_t sp; /* its own words lie from here up to the next frame's sp */
	uint64_t elf_vaddr, function_vaddr; /* in the mapping's file, if it has one */
};

typedef VEC(struct unwound_frame) unwound_vec;

/* Why unwinding ended. */
enum unwind_end {
	UNWIND_COMPLETE,
	UNWIND_STACK_LIMIT,
	UNWIND_UNREADABLE,
	UNWIND_NO_RULES,
	UNWIND_JIT,
	UNWIND_LOST_FILE,
	UNWIND_UNMAPPED,
	UNWIND_BAD_RULE,
	UNWIND_FRAME_LIMIT,
	UNWIND_32_BIT,
	UNWIND_END_COUNT,
};

/* The name that reports use; NULL for UNWIND_COMPLETE. */
const char *unwind_end_name(enum unwind_end end);

/* Holds a cache of rules, so it is for one thread's use. */
struct unwinder;

struct unwinder *unwinder_new(void);
void unwinder_free(struct unwinder *unwinder);

/* Replaces frames, innermost first. */
enum unwind_end unwind(struct unwinder *unwinder, const struct unwind_input *input,
		       unwound_vec *frames);
