/*
 * A translation tells the deoptimiser how to rebuild the interpreter's frames from one optimised
 * frame. It is a list of operations, each an opcode and some variable-length operands: one that
 * begins it, and then one for each frame, followed by those for that frame's values. We want only
 * the frames.
 *
 * Most translations are much like an earlier one, their basis. An operation can say that the next
 * so many are those that the basis has in the same places:
 *
 *	basis		BEGIN  frame(total, 12)  value  value  frame(price, 3)  value
 *	later		BEGIN  MATCH(3)                        frame(price, 9)  MATCH(1)
 */
#include "runtime/node/translations.h"

/* Opcodes 0 and 1 are the interpreter's frames, with and without a value to return. */
#define FRAME_OPCODE_COUNT 2
#define BEGIN_OPCODE_COUNT 2
#define OPERATIONS_MAX_COUNT 65536

struct operation {
	uint8_t opcode;
	uint64_t operands[2]; /* the first of them */
};

typedef VEC(struct operation) operation_vec;

int v8_safepoints_decode(struct cursor table, v8_safepoint_vec *safepoints)
{
	cursor_u32(&table); /* the size of a frame */
	uint32_t count = cursor_u32(&table), shape = cursor_u32(&table);
	size_t registers_bytes = shape >> 1 & 7, offset_bytes = shape >> 4 & 7,
	       index_bytes = shape >> 7 & 7;
	bool has_exits = shape & 1;

	cursor_u32(&table); /* how many of its slots are tagged */
	for (uint32_t i = 0; has_exits && i < count && !table.failed; i++) {
		uint32_t return_offset = cursor_unsigned(&table, offset_bytes);
		/* These two are kept plus one, so that 0 can mean none. */
		uint32_t index = cursor_unsigned(&table, index_bytes);
		uint32_t exit = cursor_unsigned(&table, offset_bytes);

		if (cursor_skip(&table, 1 + registers_bytes) && index && exit)
			vec_push(safepoints,
				 (struct v8_safepoint){ return_offset, exit - 1, index - 1 });
	}
	return table.failed ? -EINVAL : 0;
}

static bool begins(const struct v8_layout *layout, uint8_t opcode)
{
	return opcode - layout->begin_opcode < BEGIN_OPCODE_COUNT;
}

/* The last opcode is MATCH. Any byte above it is a MATCH too, with its operand added. */
static struct operation read_operation(const struct v8_layout *layout, struct cursor *bytes)
{
	uint8_t match = strlen(layout->operand_counts) - 1;
	struct operation operation = { .opcode = cursor_u8(bytes) };

	if (operation.opcode > match)
		return (struct operation){ match, { operation.opcode - match - 1 } };
	for (int i = 0; i < layout->operand_counts[operation.opcode] - '0'; i++) {
		uint64_t operand = cursor_uleb(bytes);

		if (i < (int)ARRAY_SIZE(operation.operands))
			operation.operands[i] = operand;
	}
	return operation;
}

/* Reads what follows a BEGIN, up to the next. */
static int read_operations(const struct v8_layout *layout, struct cursor *bytes,
			   const operation_vec *basis, operation_vec *operations)
{
	uint8_t match = strlen(layout->operand_counts) - 1;

	while (cursor_left(bytes) && !begins(layout, *bytes->at)) {
		struct operation operation = read_operation(layout, bytes);

		if (operations->count >= OPERATIONS_MAX_COUNT)
			return -E2BIG;
		if (operation.opcode != match)
			vec_push(operations, operation);
		for (uint64_t left = operation.opcode == match ? operation.operands[0] : 0; left;
		     left--) {
			if (operations->count >= basis->count)
				return -EINVAL;
			vec_push(operations, basis->items[operations->count]);
		}
	}
	return bytes->failed ? -EINVAL : 0;
}

/*
 * Passes over the BEGIN at an offset, and returns how far before it the basis starts; 0 for none.
 */
static uint64_t enter(const struct v8_layout *layout, struct cursor *bytes, uint64_t start)
{
	cursor_seek(bytes, start);
	struct operation begin = read_operation(layout, bytes);

	if (!begins(layout, begin.opcode))
		cursor_fail(bytes);
	return begin.operands[0];
}

/* The lowest bit of a signed operand is its sign. */
static int32_t signed_operand(uint64_t operand)
{
	int32_t magnitude = (int32_t)(operand >> 1 & INT32_MAX);

	return operand & 1 ? -magnitude : magnitude;
}

int v8_translation_decode(const struct v8_layout *layout, const byte_vec *translations,
			  uint32_t start, v8_translated_vec *frames)
{
	struct cursor bytes = cursor_over(translations->items, translations->count),
		      earlier = bytes;
	operation_vec none = { 0 }, basis = { 0 }, operations = { 0 };
	uint64_t distance = enter(layout, &bytes, start);
	int error = 0;

	if (distance) {
		enter(layout, &earlier, start - distance);
		error = read_operations(layout, &earlier, &none, &basis);
	}
	error = error ?: read_operations(layout, &bytes, &basis, &operations);
	vec_each(&operations, operation)
		if (!error && operation->opcode < FRAME_OPCODE_COUNT)
			vec_push(frames, (struct v8_translated_frame){
						 signed_operand(operation->operands[1]),
						 signed_operand(operation->operands[0]) });
	vec_free(&basis);
	vec_free(&operations);
	return error;
}
