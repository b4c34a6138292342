/*
 * Infers frame layouts for code that ships with neither unwind rules nor frame pointers: musl,
 * start-up files, PLTs. We follow every path from the function's start and track what each
 * instruction does to the stack, until one path arrives at the address in question. This is the
 * part of that work which all architectures share.
 */
#pragma once

#include "arch/architecture.h"

#define DEPTH_UNKNOWN INT32_MIN
#define FRAME_MAX_BYTES (1 << 28)

/* The state of a frame before the instruction at vaddr. */
struct frame_path {
	uint64_t function_vaddr, vaddr;
	int32_t sp_depth, fp_depth; /* how far each lies below the CFA, or DEPTH_UNKNOWN */
	int32_t saved_at[REG_COUNT];
	bool is_outermost;
};

struct frame_effects {
	/* Decodes the instruction at path->vaddr, and applies it to the depths and saved_at. */
	int (*apply)(const struct code *code, struct frame_path *path, struct insn *insn);
	/* Whether what follows a call may be another function, because that call never returns. */
	bool (*may_start_function)(const struct code *code, uint64_t vaddr);
};

/* The layout's REG_PC is left to the caller. */
int frame_walk(const struct frame_effects *effects, const struct code *code, uint64_t vaddr,
	       struct frame_layout *layout);

int32_t frame_deeper(int32_t depth, int64_t bytes);

static inline int32_t frame_depth_of(const struct frame_path *path, enum arch_register reg)
{
	if (reg == REG_SP)
		return path->sp_depth;
	return reg == REG_FP ? path->fp_depth : DEPTH_UNKNOWN;
}

/* Notes a store of a register, if it is the first of one that the caller expects back. */
void frame_save(struct frame_path *path, enum arch_register reg, int32_t depth);
/* Notes a load, after which the register may hold the caller's value again. */
void frame_restore(struct frame_path *path, enum arch_register reg, int32_t depth);
