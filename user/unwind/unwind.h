/* Registers and a copy of the stack in, addresses out. It needs no live process or privilege. */
#pragma once

#include "arch/architecture.h"
#include "proc/process.h"
#include "unwind/rule.h"

/* A stack of 8 MiB holds at most half as many. */
#define UNWIND_MAX_FRAMES (1U << 20)

struct position;
struct runtime_stack;
struct unwinder;
struct unwound_frame;

/* What a runtime has made of a frame. */
enum step_result {
	STEP_DECLINED, /* the unwinder is to use its own rules */
	STEP_TAKEN, /* the caller's position is filled in */
	STEP_AT_FIRST_FRAME, /* the frame has no caller, and the stack is complete */
	STEP_OUTSIDE_COPY, /* what it needs was not copied */
	STEP_FAILED, /* the frame is its own, and makes no sense */
};

/* A runtime's part in unwinding one stack; runtime/stacks.h describes the operations. */
struct unwind_helper {
	enum step_result (*step)(const struct runtime_stack *stack, struct unwinder *unwinder,
				 struct position *callee, struct position *caller);
	bool (*needs_no_rule)(const struct runtime_stack *stack, const struct unwound_frame *frame);
	bool steps_only_generated_code;
	const struct runtime_stack *stack;
};

struct unwind_input {
	const struct process *process;
	uint32_t tid; /* picks the earlier stack that this one probably shares most with */
	uint64_t time_ns;
	struct registers registers;
	struct stack_memory memory;
	uint64_t first_sp; /* the stack pointer with which the process began */
	struct code next_code; /* a few bytes at the program counter */
	/* The runtimes of the process, at most 64. A frame is offered to each in this order, until
	 * one takes it. */
	const struct unwind_helper *helpers;
	size_t helper_count;
	bool is_clipped; /* the stack was longer than the copy */
	bool has_holes; /* some pages were absent, and read as zero */
};

struct unwound_frame {
	const struct mapping *mapping; /* NULL if there is none; valid until the tracker is used */
	uint64_t address; /* in the process; for a caller, inside its call instruction */
	uint64_t sp; /* its own words lie from here up to the next frame's sp */
	uint64_t elf_vaddr, function_vaddr; /* in the mapping's file, if it has one */

	/* A runtime that will name the frame claims it by setting these. Frames of one runtime and
	 * process with the same identity must have the same names; all zeros is no identity. */
	const struct runtime_stack *owner;
	uint64_t identity[3];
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

/* It holds a cache of rules, so it is for one thread's use. */
struct unwinder *unwinder_new(void);
void unwinder_free(struct unwinder *unwinder);

/* Replaces frames, innermost first. */
enum unwind_end unwind(struct unwinder *unwinder, const struct unwind_input *input,
		       unwound_vec *frames);
