/* AT&T syntax: %reg, $expression, or [%fs:][expression][(base,index,scale)]. */
#include "arch/x86_64/operations.h"

#include <ctype.h>

static const char unknown_syntax[] = "its syntax is not understood";

static const struct {
	uint8_t number;
	const char *names[5]; /* the last is that of the second byte */
} registers[] = {
	{ REG_AX, { "rax", "eax", "ax", "al", "ah" } },
	{ REG_BX, { "rbx", "ebx", "bx", "bl", "bh" } },
	{ REG_CX, { "rcx", "ecx", "cx", "cl", "ch" } },
	{ REG_DX, { "rdx", "edx", "dx", "dl", "dh" } },
	{ REG_SI, { "rsi", "esi", "si", "sil" } },
	{ REG_DI, { "rdi", "edi", "di", "dil" } },
	{ REG_FP, { "rbp", "ebp", "bp", "bpl" } },
	{ REG_SP, { "rsp", "esp", "sp", "spl" } },
	{ REG_8, { "r8", "r8d", "r8w", "r8b" } },
	{ REG_9, { "r9", "r9d", "r9w", "r9b" } },
	{ REG_10, { "r10", "r10d", "r10w", "r10b" } },
	{ REG_11, { "r11", "r11d", "r11w", "r11b" } },
	{ REG_12, { "r12", "r12d", "r12w", "r12b" } },
	{ REG_13, { "r13", "r13d", "r13w", "r13b" } },
	{ REG_14, { "r14", "r14d", "r14w", "r14b" } },
	{ REG_15, { "r15", "r15d", "r15w", "r15b" } },
};

/* Returns which of its names the register goes by, or -1. */
static int parse_register(const char **text, uint8_t *number)
{
	size_t length = strspn(*text, OPERAND_SYMBOL_CHARACTERS);

	for (size_t i = 0; i < ARRAY_SIZE(registers); i++) {
		for (int form = 0; form < 5 && registers[i].names[form]; form++) {
			if (strlen(registers[i].names[form]) == length &&
			    operand_accept(text, registers[i].names[form])) {
				*number = registers[i].number;
				return form;
			}
		}
	}
	return -1;
}

static const char *parse_symbol(const char **text, const struct operand_symbols *symbols,
				struct operand *operand, int64_t *value)
{
	size_t length = strspn(*text, OPERAND_SYMBOL_CHARACTERS);
	AUTO_FREE char *name = xstrndup(*text, length);
	enum symbol_use use = USE_ADDRESS;

	*text += length;
	if (operand_accept(text, "@tpoff"))
		use = USE_THREAD_OFFSET;
	else if (operand_accept(text, "@dtpoff"))
		use = USE_MODULE_OFFSET;
	else if (**text == '@')
		return "it goes through the linker's tables";
	else if (!length || (operand->flags & OPERAND_FROM_SITE))
		return unknown_syntax;
	operand->flags |= use == USE_ADDRESS ? OPERAND_FROM_SITE : 0;
	return symbols->resolve(symbols->context, name, use, value);
}

/* A sum of numbers and one symbol. */
static const char *parse_sum(const char **text, const struct operand_symbols *symbols,
			     struct operand *operand)
{
	do {
		bool is_negative = operand_accept(text, "-");
		const char *problem = NULL;
		int64_t value = 0;
		char *end;

		if (isdigit((uint8_t)(*text)[0])) {
			value = (int64_t)strtoull(*text, &end, 0);
			*text = end;
		} else {
			problem = is_negative ? unknown_syntax :
						parse_symbol(text, symbols, operand, &value);
		}
		if (problem)
			return problem;
		operand->offset = (int64_t)((uint64_t)operand->offset +
					    (is_negative ? -(uint64_t)value : (uint64_t)value));
	} while (operand_accept(text, "+") || **text == '-');
	return NULL;
}

/* What follows the opening parenthesis. */
static bool parse_registers(const char **text, struct operand *operand)
{
	/* The symbol before it has made the offset relative already. */
	if (operand_accept(text, "%rip"))
		return (operand->flags & OPERAND_FROM_SITE) && operand_accept(text, ")");
	if (operand_accept(text, "%") && parse_register(text, &operand->base) != 0)
		return false;
	if (operand_accept(text, ",") &&
	    (!operand_accept(text, "%") || parse_register(text, &operand->index) != 0))
		return false;
	if (operand_accept(text, ",")) {
		static const char *const scales[] = { "1", "2", "4", "8" };

		while (!operand_accept(text, scales[operand->scale_bits]))
			if (++operand->scale_bits == ARRAY_SIZE(scales))
				return false;
	}
	return operand_accept(text, ")");
}

static const char *parse(const char **text, const struct operand_symbols *symbols,
			 struct operand *operand)
{
	if (operand_accept(text, "$"))
		return parse_sum(text, symbols, operand);
	if (operand_accept(text, "%fs:")) {
		operand->flags |= OPERAND_FROM_THREAD;
	} else if (operand_accept(text, "%")) {
		int form = parse_register(text, &operand->base);

		operand->flags |= form == 4 ? OPERAND_SECOND_BYTE : 0;
		return form < 0 ? "it is in a register that the kernel does not show to probes" :
				  NULL;
	}
	operand->flags |= OPERAND_IN_MEMORY;
	const char *problem = **text == '(' ? NULL : parse_sum(text, symbols, operand);

	return problem ?:
		       operand_accept(text, "(") && !parse_registers(text, operand) ?
		       unknown_syntax :
		       NULL;
}

const char *x86_parse_operand(const char *text, const struct operand_symbols *symbols,
			      struct operand *operand)
{
	*operand = (struct operand){ .base = NO_REGISTER, .index = NO_REGISTER };
	const char *problem = parse(&text, symbols, operand);

	return operand_finish(operand, problem ?: *text ? unknown_syntax : NULL);
}
