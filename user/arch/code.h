/* What machine code shows about itself. Each architecture implements this in its own folder. */
#pragma once

#include "arch.h"
#include "base/vec.h"

#define INSN_MAX_BYTES 15

/* Some code, and the address at which it lies. */
struct code {
	const uint8_t *bytes;
	size_t size;
	uint64_t vaddr;
};

enum insn_flow {
	FLOW_NEXT,
	FLOW_BRANCH,
	FLOW_JUMP,
	FLOW_CALL,
	FLOW_RETURN,
	FLOW_TRAP,
};

struct insn {
	enum insn_flow flow;
	uint8_t length;
	bool is_padding;
	uint64_t target_vaddr; /* of a direct branch, jump or call; otherwise 0 */
	uint64_t slot_vaddr; /* of a fixed place that it reads or jumps through; or 0 */

	uint64_t taken_vaddr; /* a constant that may be an address, put in a register; or 0 */
	uint32_t written; /* a bit for each register */
	uint32_t jump_register; /* the bit of the one that it jumps through */
	int32_t sp_change; /* by a push or a constant; otherwise 0 */
	int32_t stack_offset;
	uint8_t stack_base; /* REG_SP or REG_FP if an operand is at stack_offset from it; else
			       REG_COUNT */
	bool writes_memory, enters_kernel, switches_stack, may_take_long;
	bool is_relative; /* it has an operand that is relative to its own address */
	bool is_switch, may_compute_case;
	bool is_probeable; /* a uprobe here does no harm */
	bool is_emulated; /* and is cheap, for the kernel need not single-step */
};

/* -EILSEQ if no whole instruction starts at vaddr. */
int insn_decode(const struct code *code, uint64_t vaddr, struct insn *insn);

/* Whether code, which ends at a supposed return address, ends with a call. */
bool code_ends_with_call(const struct code *code);

/*
 * Appends the addresses in [low, high) that code seems to call or take the address of. This looks
 * at byte patterns, so it is fast and now and then wrong.
 */
void code_find_entries(const struct code *code, uint64_t low, uint64_t high, u64_vec *entries);

/* Appends the address after each direct call of one of the targets, which are sorted. It looks at
 * byte patterns too. */
void code_find_calls(const struct code *code, const u64_vec *targets, u64_vec *return_vaddrs);

/* These look at byte patterns too. The first sets a bit in targets for each offset in code. */
void code_mark_far_jumps(const struct code *code, uint8_t *targets);
uint64_t code_short_jump_target(const struct code *code, uint64_t vaddr);

/* The registers of the arguments whose bits are set, and for Go that of the goroutine. */
uint32_t arch_argument_registers(uint32_t arguments, bool is_go);

/* Functions that do nothing, and start with an instruction of each kind. */
void arch_emulated_sample(void);
void arch_stepped_sample(void);

/* Where a frame keeps its caller's state. The CFA is the stack pointer before the call. */
struct frame_layout {
	uint64_t function_vaddr; /* where the function starts, if that was inferred */
	bool is_outermost; /* there is no caller */
	enum arch_register cfa_register;
	int32_t cfa_offset;
	int32_t saved_at[REG_COUNT]; /* from the CFA; 0 for a register that is not saved */
};

/* Derives the layout at vaddr by following code from its start, which is a function's. */
int frame_layout_infer(const struct code *code, uint64_t vaddr, struct frame_layout *layout);

/*
 * The layout of a function that keeps a frame pointer. next, if known, is the code about to run,
 * which shows when the frame is only half built or already gone.
 */
struct frame_layout frame_layout_usual(const struct code *next);

/* That of a function whose stack pointer is so far below its return address, and which saves the
 * frame pointer first if it has a frame at all. */
struct frame_layout frame_layout_of_size(int32_t frame_bytes);

/* That of code which has only pushed. size includes the return address. */
struct frame_layout frame_layout_of_pushes(int32_t size, bool saves_frame_pointer);

/* The kernel's signal frame, as the trampoline that a handler returns to sees it. */
struct frame_layout frame_layout_signal(void);
bool code_is_sigreturn(const struct code *code);

/* The registers that a function hands back as it found them, as a bit mask. */
uint32_t arch_preserved_registers(void);
