#include "unwind/rule.h"

#include "arch/architecture.h"
#include "unwind/dwarf_expr.h"

int stack_memory_read(const struct stack_memory *memory, uint64_t address, size_t size,
		      uint64_t *value)
{
	for (size_t i = 0; i < ARRAY_SIZE(memory->pieces); i++) {
		const struct stack_piece *piece = &memory->pieces[i];
		struct cursor cursor = cursor_over(piece->bytes, piece->size);

		if (!stack_memory_holds(memory, i, address))
			continue;
		cursor_seek(&cursor, address - piece->address);
		*value = size == 8 ? cursor_u64(&cursor) : cursor_unsigned(&cursor, size);
		if (!cursor.failed)
			return 0;
	}
	*value = 0;
	return -EFAULT;
}

static int read_register(const struct registers *registers, uint32_t number, uint64_t *value)
{
	if (number >= REG_COUNT || !(registers->known >> number & 1))
		return -EINVAL;
	*value = registers->values[number];
	return 0;
}

static int evaluate(const struct rule *rule, int32_t offset, const struct dwarf_context *context,
		    uint64_t *value)
{
	struct cursor cursor = cursor_over(rule->bytes, rule->size);

	cursor_seek(&cursor, offset);
	uint64_t size = cursor_uleb(&cursor);

	return dwarf_evaluate(cursor_split(&cursor, size), context, value);
}

static int recover(const struct rule *rule, int number, const struct dwarf_context *context,
		   uint64_t *value)
{
	const struct location *location = &rule->registers[number];

	switch (location->kind) {
	case LOCATION_AT_OFFSET:
		return stack_memory_read(context->memory, *context->cfa + location->value, 8,
					 value);
	case LOCATION_IS_OFFSET:
		*value = *context->cfa + location->value;
		return 0;
	case LOCATION_SAME:
		return read_register(context->registers, number, value);
	case LOCATION_IN_REGISTER:
		return read_register(context->registers, location->value, value);
	case LOCATION_AT_EXPRESSION:
		return evaluate(rule, location->value, context, value) ?:
			       stack_memory_read(context->memory, *value, 8, value);
	case LOCATION_IS_EXPRESSION:
		return evaluate(rule, location->value, context, value);
	default:
		return -EINVAL;
	}
}

int rule_apply(const struct rule *rule, const struct stack_memory *memory,
	       const struct registers *callee, struct registers *caller)
{
	struct dwarf_context context = { callee, memory, NULL };
	uint64_t cfa = 0;
	int error = rule->cfa_is_expression ? evaluate(rule, rule->cfa_expression, &context, &cfa) :
					      read_register(callee, rule->cfa_register, &cfa);

	if (error)
		return error;
	cfa += rule->cfa_is_expression ? 0 : rule->cfa_offset;
	context.cfa = &cfa;
	*caller = *callee;
	caller->values[REG_SP] = cfa;
	caller->known = (callee->known & arch.preserved_registers) | REGISTER_BIT(REG_SP);
	for (int number = 0; number < REG_COUNT; number++) {
		if (rule->registers[number].kind == LOCATION_UNSPECIFIED && number != REG_PC)
			continue;
		error = recover(rule, number, &context, &caller->values[number]);
		if (error && (number == REG_PC || number == REG_SP))
			return error;
		caller->known = error ? caller->known & ~REGISTER_BIT(number) :
					caller->known | REGISTER_BIT(number);
	}
	caller->values[REG_PC] = arch.strip_signature(caller->values[REG_PC]);
	/* A call overwrites the link register, so only an interrupted caller has one. */
	if (!rule->is_signal_frame)
		caller->known &= ~arch.link_register;
	return 0;
}
