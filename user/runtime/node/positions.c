/*
 * A source position table is a list of pairs of variable-length numbers: how far the code offset
 * advances, and how much the position changes. The position is a bit field, which holds the offset
 * in the source and the number of an inlined call, each plus one.
 *
 * Baseline code has no such table. It is compiled one bytecode instruction at a time, and its table
 * lists how many bytes of machine code the prologue took, and then each instruction. For
 *
 *	bytecode	LdaSmi [1] (2 bytes), Add a0 [0] (3 bytes), Return (1 byte)
 *	table		17, 10, 19, 15
 *
 * the machine code from offset 27 up to 46 belongs to the Add at bytecode offset 2. So reading that
 * table takes the size of every instruction.
 */
#include "runtime/node/positions.h"

#include "base/cursor.h"

/* The code offset of a function's prologue, from which the first delta counts. */
#define ENTRY_OFFSET (-1)

/* Opcodes 0 and 2 double the operands of the instruction that follows. 1 and 3 quadruple them. */
#define PREFIX_OPCODE_COUNT 4

struct v8_position v8_position_unpack(uint64_t bits)
{
	/* The lowest bit marks a line in V8's own sources, which only its builtins have. */
	if (bits & 1)
		return V8_NO_POSITION;
	return (struct v8_position){ .source_offset = (int32_t)(bits >> 1 & 0x3fffffff) - 1,
				     .inlining = (int32_t)(bits >> 31 & 0xffff) - 1 };
}

static uint64_t undo_zigzag(uint64_t value)
{
	return value >> 1 ^ -(value & 1);
}

int v8_positions_decode(const struct v8_layout *layout, const byte_vec *table,
			v8_position_vec *entries)
{
	struct cursor cursor = cursor_over(table->items, table->count);
	int64_t code_offset = ENTRY_OFFSET;
	uint64_t bits = 0;

	while (cursor_left(&cursor)) {
		/* The low bits say whether a statement starts here, which we have no use for. */
		uint64_t delta = cursor_uleb(&cursor) >> (layout->positions_have_flags ? 2 : 1);

		bits += undo_zigzag(cursor_uleb(&cursor));
		if (cursor.failed || delta > (uint64_t)(INT32_MAX - code_offset))
			return -EINVAL;
		code_offset += (int64_t)delta;
		vec_push(entries, (struct v8_position_entry){ (int32_t)code_offset,
							      v8_position_unpack(bits) });
	}
	return 0;
}

/* Passes over one instruction of bytecode, with its prefix. */
static void skip_instruction(const struct v8_layout *layout, size_t opcode_count,
			     struct cursor *bytecode)
{
	uint8_t opcode = cursor_u8(bytecode);
	unsigned int scale = 0;

	if (opcode < PREFIX_OPCODE_COUNT) {
		scale = 1 + opcode % 2;
		opcode = cursor_u8(bytecode);
	}
	if (opcode >= opcode_count) {
		cursor_fail(bytecode);
		return;
	}
	char digit = layout->bytecode_sizes[scale][opcode];

	cursor_skip(bytecode, (digit <= '9' ? digit - '0' : digit - 'a' + 10) - 1);
}

int v8_positions_of_baseline(const struct v8_layout *layout, const byte_vec *table,
			     const byte_vec *bytecode, const v8_position_vec *bytecode_entries,
			     v8_position_vec *entries)
{
	struct cursor sizes = cursor_over(table->items, table->count);
	struct cursor instructions = cursor_over(bytecode->items, bytecode->count);
	size_t opcode_count = strlen(layout->bytecode_sizes[0]);
	int64_t bytecode_offset = ENTRY_OFFSET;

	for (uint64_t code_offset = 0;;) {
		struct v8_position position = v8_position_at(bytecode_entries, bytecode_offset);
		uint64_t size = cursor_uleb(&sizes);

		if (sizes.failed || instructions.failed || size > INT32_MAX - code_offset)
			return -EINVAL;
		if (!entries->count ||
		    vec_last(entries)->position.source_offset != position.source_offset)
			vec_push(entries,
				 (struct v8_position_entry){ (int32_t)code_offset, position });
		code_offset += size;
		if (!cursor_left(&instructions))
			return cursor_left(&sizes) ? -EINVAL : 0;
		bytecode_offset = (int64_t)cursor_offset(&instructions);
		skip_instruction(layout, opcode_count, &instructions);
	}
}

struct v8_position v8_position_at(const v8_position_vec *entries, int64_t code_offset)
{
	size_t rank = vec_rank(entries, code_offset, code_offset);

	return rank ? entries->items[rank - 1].position : V8_NO_POSITION;
}
