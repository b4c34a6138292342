/* What machine code shows about itself, in terms that hold for every architecture. */
#pragma once

#include "arch.h"
#include "base/vec.h"

/* Some code, and the address at which it lies. */
struct code {
	const uint8_t *bytes;
	size_t size;
	uint64_t vaddr;
};

/* Where control goes after an instruction. */
enum insn_flow {
	FLOW_NEXT,
	FLOW_BRANCH, /* to its target or to the next one, by a condition */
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

	register_set read, written;
	register_set jump_register; /* the one that it jumps through, if any */
	int32_t sp_change; /* by a push or a constant; otherwise 0 */
	/* If an operand lies at stack_offset from REG_SP or REG_FP, stack_base is that register.
	 * Otherwise it is REG_COUNT. */
	int32_t stack_offset;
	uint8_t stack_base;

	bool writes_memory, enters_kernel, switches_stack, may_take_long;
	bool is_relative; /* it has an operand that is relative to its own address */
	bool is_switch; /* it jumps through the table of a switch statement */
	bool may_compute_case; /* its result may be the address of a case of a switch */
	bool is_probeable; /* a uprobe here does no harm */
	bool is_emulated; /* and is cheap, for the kernel need not single-step */
};

/* Where a frame keeps its caller's state. The CFA is the stack pointer before the call. */
struct frame_layout {
	uint64_t function_vaddr; /* where the function starts, if that was inferred */
	bool is_outermost; /* there is no caller */
	bool may_end_higher; /* the true CFA is this one or lies above it */
	enum arch_register cfa_register;
	int32_t cfa_offset;
	/* From the CFA; 0 for a register that is not saved. For REG_PC, 0 means that the return
	 * address is still in the link register. */
	int32_t saved_at[REG_COUNT];
};

/* The layout that a function reveals if it does nothing but return a->b->bit. */
struct bit_getter {
	uint32_t pointer_offset, word_offset, bit;
};

#define ACCESS_MAX_BYTES 6

/* An instruction with one operand in memory, at a small offset from a register. */
struct memory_access {
	enum {
		ACCESS_LOAD,
		ACCESS_STORE,
		ACCESS_ADD, /* of a constant, in place */
	} kind;
	enum arch_register operand, base;
	uint8_t size;
	int32_t offset;
};
