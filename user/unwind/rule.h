/* How to get from one frame's registers to its caller's. */
#pragma once

#include "arch/architecture.h"
#include "base/base.h"
#include "stack_piece.h"

enum location_kind {
	LOCATION_UNSPECIFIED, /* unchanged if the ABI preserves the register, otherwise lost */
	LOCATION_SAME,
	LOCATION_UNDEFINED,
	LOCATION_AT_OFFSET, /* in memory at CFA + value */
	LOCATION_IS_OFFSET,
	LOCATION_IN_REGISTER,
	LOCATION_AT_EXPRESSION, /* value is the expression's offset in the rule's bytes */
	LOCATION_IS_EXPRESSION,
};

struct location {
	int32_t value;
	uint8_t kind;
};

struct rule {
	int32_t cfa_offset;
	int32_t cfa_expression; /* its offset in bytes */
	uint8_t cfa_register;
	bool cfa_is_expression;
	bool may_end_higher; /* the true CFA is this one or lies above it */
	bool is_signal_frame;
	bool has_handlers; /* the function catches exceptions, or cleans up after them */
	struct location registers[REG_COUNT];
	const uint8_t *bytes; /* the table that made the rule owns them */
	uint32_t size;
};

struct registers {
	uint64_t values[REG_COUNT];
	register_set known;
};

/* A copy of some of a thread's stack. */
struct stack_piece {
	uint64_t address;
	size_t size;
	const uint8_t *bytes;
};

struct stack_memory {
	struct stack_piece pieces[PIECE_KIND_COUNT]; /* by their kinds; most are empty */
};

static inline bool stack_memory_holds(const struct stack_memory *memory, enum stack_piece_kind kind,
				      uint64_t address)
{
	return address - memory->pieces[kind].address < memory->pieces[kind].size;
}

int stack_memory_read(const struct stack_memory *memory, uint64_t address, size_t size,
		      uint64_t *value);

/*
 * Computes the caller's registers. -EFAULT if the return address lies outside the copy; -EINVAL if
 * the rule needs a register that is lost, or is malformed.
 */
int rule_apply(const struct rule *rule, const struct stack_memory *memory,
	       const struct registers *callee, struct registers *caller);
