/*
 * A register, a number, or an address in brackets: [base], [base, offset], [base, index],
 * [base, index, lsl bits] or [base, :lo12:symbol+offset]. clang writes # before a number.
 */
#include "arch/aarch64/operations.h"

#include <ctype.h>

static const char unknown_syntax[] = "its syntax is not understood";

static bool parse_number(const char **text, int64_t *value)
{
	operand_accept(text, "#");
	bool is_negative = operand_accept(text, "-");
	char *end;

	if (!isdigit((uint8_t)(*text)[0]))
		return false;
	uint64_t magnitude = strtoull(*text, &end, 0);

	*value = (int64_t)(is_negative ? -magnitude : magnitude);
	*text = end;
	return true;
}

/* widths lists the letters with which its name may start. */
static bool parse_register(const char **text, const char *widths, uint8_t *number)
{
	char *end;

	if (operand_accept(text, "sp")) {
		*number = REG_SP;
		return true;
	}
	if (!**text || !strchr(widths, **text) || !isdigit((uint8_t)(*text)[1]))
		return false;
	unsigned long value = strtoul(*text + 1, &end, 10);

	if (value > REG_LR)
		return false;
	*number = value;
	*text = end;
	return true;
}

/* The base then holds only the symbol's page, so we find the whole address without it. */
static const char *parse_symbol(const char **text, const struct operand_symbols *symbols,
				struct operand *operand)
{
	size_t length = strspn(*text, OPERAND_SYMBOL_CHARACTERS);
	AUTO_FREE char *name = xstrndup(*text, length);
	int64_t address = 0, offset = 0;

	*text += length;
	if (!length ||
	    ((operand_accept(text, "+") || **text == '-') && !parse_number(text, &offset)))
		return unknown_syntax;
	const char *problem = symbols->resolve(symbols->context, name, USE_ADDRESS, &address);

	operand->base = NO_REGISTER;
	operand->flags |= OPERAND_FROM_SITE;
	operand->offset = (int64_t)((uint64_t)address + (uint64_t)offset);
	return problem;
}

/* What follows the base and its comma. */
static const char *parse_distance(const char **text, const struct operand_symbols *symbols,
				  struct operand *operand)
{
	int64_t value = 0;

	if (operand_accept(text, "#:lo12:") || operand_accept(text, ":lo12:"))
		return parse_symbol(text, symbols, operand);
	if (parse_number(text, &value)) {
		operand->offset = value;
		return NULL;
	}
	if (!parse_register(text, "x", &operand->index) ||
	    (operand_accept(text, ",") && (!operand_accept(text, "lsl") ||
					   !parse_number(text, &value) || value < 0 || value > 3)))
		return unknown_syntax;
	operand->scale_bits = value;
	return NULL;
}

static const char *parse(const char **text, const struct operand_symbols *symbols,
			 struct operand *operand)
{
	int64_t value = 0;

	if (operand_accept(text, "xzr") || operand_accept(text, "wzr") ||
	    parse_register(text, "xw", &operand->base) || parse_number(text, &value)) {
		operand->offset = value;
		return NULL;
	}
	if (**text && strchr("vqdsh", **text) && isdigit((uint8_t)(*text)[1]))
		return "it is in a register that the kernel does not show to probes";
	if (!operand_accept(text, "[") || !parse_register(text, "x", &operand->base))
		return unknown_syntax;
	operand->flags |= OPERAND_IN_MEMORY;
	const char *problem =
		operand_accept(text, ",") ? parse_distance(text, symbols, operand) : NULL;

	return problem ?: operand_accept(text, "]") ? NULL : unknown_syntax;
}

const char *a64_parse_operand(const char *text, const struct operand_symbols *symbols,
			      struct operand *operand)
{
	*operand = (struct operand){ .base = NO_REGISTER, .index = NO_REGISTER };
	const char *problem = parse(&text, symbols, operand);

	return operand_finish(operand, problem ?: *text ? unknown_syntax : NULL);
}
