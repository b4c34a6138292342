#include "unwind/dwarf_expr.h"

#include <dwarf.h>

#define STACK_MAX_DEPTH 32
/* An expression can branch backward, so it needs a limit. */
#define MAX_STEPS 256

struct machine {
	struct cursor code; /* marked as failed on any misuse */
	uint64_t stack[STACK_MAX_DEPTH];
	size_t depth;
};

static void push(struct machine *machine, uint64_t value)
{
	if (machine->depth == STACK_MAX_DEPTH)
		cursor_fail(&machine->code);
	else
		machine->stack[machine->depth++] = value;
}

static uint64_t peek(struct machine *machine, size_t below_top)
{
	if (below_top < machine->depth)
		return machine->stack[machine->depth - 1 - below_top];
	cursor_fail(&machine->code);
	return 0;
}

static uint64_t pop(struct machine *machine)
{
	uint64_t value = peek(machine, 0);

	machine->depth -= machine->depth > 0;
	return value;
}

static uint64_t binary(struct machine *machine, uint8_t op)
{
	uint64_t b = pop(machine), a = pop(machine);

	switch (op) {
	case DW_OP_and:
		return a & b;
	case DW_OP_or:
		return a | b;
	case DW_OP_xor:
		return a ^ b;
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_shl:
		return b < 64 ? a << b : 0;
	case DW_OP_shr:
		return b < 64 ? a >> b : 0;
	case DW_OP_shra:
		return (int64_t)a >> MIN(b, 63);
	case DW_OP_eq:
		return a == b;
	case DW_OP_ne:
		return a != b;
	case DW_OP_lt:
		return (int64_t)a < (int64_t)b;
	case DW_OP_le:
		return (int64_t)a <= (int64_t)b;
	case DW_OP_gt:
		return (int64_t)a > (int64_t)b;
	case DW_OP_ge:
		return (int64_t)a >= (int64_t)b;
	default:
		break;
	}
	if (op == DW_OP_mod && b)
		return a % b;
	if (op == DW_OP_div && b)
		return (wide_int)(int64_t)a / (int64_t)b;
	cursor_fail(&machine->code);
	return 0;
}

static void rotate(struct machine *machine, size_t count)
{
	uint64_t top = peek(machine, 0);

	peek(machine, count - 1);
	if (machine->code.failed)
		return;
	uint64_t *lowest = &machine->stack[machine->depth - count];

	memmove(lowest + 1, lowest, (count - 1) * sizeof(*lowest));
	*lowest = top;
}

static void push_register(struct machine *machine, const struct registers *registers,
			  uint64_t number)
{
	if (number >= REG_COUNT || !(registers->known >> number & 1))
		cursor_fail(&machine->code);
	else
		push(machine, registers->values[number] + cursor_sleb(&machine->code));
}

static int dereference(struct machine *machine, const struct stack_memory *memory, size_t size)
{
	uint64_t value = 0;
	int error =
		size && size <= 8 ? stack_memory_read(memory, pop(machine), size, &value) : -EINVAL;

	push(machine, value);
	return error;
}

static int step(struct machine *machine, const struct dwarf_context *context)
{
	struct cursor *code = &machine->code;
	uint8_t op = cursor_u8(code);

	switch (op) {
	case DW_OP_lit0 ... DW_OP_lit31:
		push(machine, op - DW_OP_lit0);
		break;
	case DW_OP_const1u ... DW_OP_const8s: {
		size_t size = 1 << (op - DW_OP_const1u) / 2;

		push(machine, (op - DW_OP_const1u) % 2 ? (uint64_t)cursor_signed(code, size) :
							 cursor_unsigned(code, size));
		break;
	}
	case DW_OP_constu:
		push(machine, cursor_uleb(code));
		break;
	case DW_OP_consts:
		push(machine, cursor_sleb(code));
		break;
	case DW_OP_breg0 ... DW_OP_breg31:
		push_register(machine, context->registers, op - DW_OP_breg0);
		break;
	case DW_OP_bregx:
		push_register(machine, context->registers, cursor_uleb(code));
		break;
	case DW_OP_deref:
		return dereference(machine, context->memory, 8);
	case DW_OP_deref_size:
		return dereference(machine, context->memory, cursor_u8(code));
	case DW_OP_dup:
		push(machine, peek(machine, 0));
		break;
	case DW_OP_over:
		push(machine, peek(machine, 1));
		break;
	case DW_OP_pick:
		push(machine, peek(machine, cursor_u8(code)));
		break;
	case DW_OP_drop:
		pop(machine);
		break;
	case DW_OP_swap:
		rotate(machine, 2);
		break;
	case DW_OP_rot:
		rotate(machine, 3);
		break;
	case DW_OP_neg:
		push(machine, -pop(machine));
		break;
	case DW_OP_not:
		push(machine, ~pop(machine));
		break;
	case DW_OP_abs: {
		uint64_t value = pop(machine);

		push(machine, (int64_t)value < 0 ? -value : value);
		break;
	}
	case DW_OP_plus_uconst: {
		uint64_t value = pop(machine);

		push(machine, value + cursor_uleb(code));
		break;
	}
	case DW_OP_skip:
	case DW_OP_bra: {
		int64_t distance = cursor_signed(code, 2);

		if (op == DW_OP_skip || pop(machine))
			cursor_seek(code, cursor_offset(code) + distance);
		break;
	}
	case DW_OP_nop:
		break;
	default:
		push(machine, binary(machine, op));
	}
	return 0;
}

int dwarf_evaluate(struct cursor code, const struct dwarf_context *context, uint64_t *result)
{
	struct machine machine = { .code = code };

	if (context->cfa)
		push(&machine, *context->cfa);
	for (int steps = 0; cursor_left(&machine.code); steps++) {
		int error = steps < MAX_STEPS ? step(&machine, context) : -EINVAL;

		if (error)
			return error;
	}
	*result = pop(&machine);
	return machine.code.failed ? -EINVAL : 0;
}
