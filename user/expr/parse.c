/* C's grammar, by precedence climbing. Types are checked as the tree is built. */
#include <ctype.h>

#include "expr/functions.h"
#include "expr/lex.h"
#include "expr/tree.h"

#define NESTING_MAX_DEPTH 64

/* An operator comes before any that is a prefix of it, as "<<" before "<". */
static const struct binary {
	const char *token;
	int precedence;
	enum cell_operator operation;
} binaries[] = {
	{ "||", 1, OPERATOR_EITHER },	   { "&&", 2, OPERATOR_BOTH },
	{ "|", 3, OPERATOR_OR },	   { "^", 4, OPERATOR_XOR },
	{ "&", 5, OPERATOR_AND },	   { "==", 6, OPERATOR_EQUAL },
	{ "!=", 6, OPERATOR_UNEQUAL },	   { "<<", 8, OPERATOR_SHIFT_LEFT },
	{ ">>", 8, OPERATOR_SHIFT_RIGHT }, { "<=", 7, OPERATOR_AT_MOST },
	{ ">=", 7, OPERATOR_AT_LEAST },	   { "<", 7, OPERATOR_LESS },
	{ ">", 7, OPERATOR_GREATER },	   { "+", 9, OPERATOR_ADD },
	{ "-", 9, OPERATOR_SUBTRACT },	   { "*", 10, OPERATOR_MULTIPLY },
	{ "/", 10, OPERATOR_DIVIDE },	   { "%", 10, OPERATOR_REMAINDER },
};

static struct expr *parse_unary(struct expr_parser *parser);

static struct expr *need_number(struct expr_parser *parser, size_t at, struct expr *operand)
{
	if (!operand || !operand->is_string)
		return operand;
	expr_free(operand);
	return expr_fail(parser, at,
			 "this needs a number, not a string; strings only compare, with == and !=");
}

static struct expr *need_address(struct expr_parser *parser, size_t at, struct expr *operand)
{
	operand = need_number(parser, at, operand);
	if (!operand || !(operand->inputs & INPUTS_IN_LOADER))
		return operand;
	expr_free(operand);
	return expr_fail(parser, at,
			 "an address cannot depend on cmdline, probe, container or rank");
}

static bool expect_close(struct expr_parser *parser)
{
	return expr_accept(parser, ")") || expr_fail(parser, parser->at, "expected )");
}

static struct expr *parse_str(struct expr_parser *parser, size_t start)
{
	uint64_t length = STRING_DEFAULT_BYTES;

	if (!expr_accept(parser, "("))
		return expr_fail(parser, parser->at, "expected (, as in str(arg0)");
	CLEANUP(expr_free_at) struct expr *address = expr_parse(parser);
	CLEANUP(expr_free_at) struct expr *limit = NULL;

	/* A field that is an array of characters has been read as a string already. */
	if (address && address->code == STEP_READ_STRING && parser->dialect &&
	    expr_accept(parser, ")"))
		return take(address);
	address = need_address(parser, start, take(address));
	if (address && expr_accept(parser, ",")) {
		expr_peek(parser);
		size_t at = parser->at;

		limit = need_address(parser, at, expr_parse(parser));
		if (!limit)
			return NULL;
		if (limit->code == STEP_NUMBER) {
			length = limit->number;
			expr_free(take(limit));
		}
		if (length < 1 || length > STRING_MAX_BYTES)
			return expr_fail(parser, at, "a string's length is from 1 to %d bytes",
					 STRING_MAX_BYTES);
	}
	if (!address || !expect_close(parser))
		return NULL;
	return expr_node((struct expr){ .code = STEP_READ_STRING,
					.detail = limit != NULL,
					.a = take(address),
					.b = take(limit),
					.length = length,
					.is_string = true });
}

static struct expr *parse_cast(struct expr_parser *parser, size_t start, uint8_t format)
{
	struct pointer_type pointer = { 0, format };

	while (expr_accept(parser, "*"))
		pointer.stars++;
	if (!pointer.stars && (format & FORMAT_FLOAT))
		return expr_fail(parser, start,
				 "only integers can be cast to; *(double*)ADDRESS reads a float");
	struct expr *operand =
		expect_close(parser) ? need_number(parser, start, parse_unary(parser)) : NULL;

	return operand ? expr_node((struct expr){ .code = STEP_CAST,
						  .detail = pointer.stars ? 8 : format,
						  .a = operand,
						  .pointer = pointer }) :
			 NULL;
}

static struct expr *parse_primary(struct expr_parser *parser)
{
	char next = expr_peek(parser);
	size_t start = parser->at;
	struct expr *operand;

	if (parser->dialect && parser->dialect->parse_operand(parser, &operand))
		return operand;
	if (expr_accept(parser, "(")) {
		uint8_t format = lex_type(parser);

		if (format)
			return parse_cast(parser, start, format);
		CLEANUP(expr_free_at) struct expr *inner = expr_parse(parser);

		return inner && expect_close(parser) ? take(inner) : NULL;
	}
	if (isdigit((uint8_t)next))
		return lex_number(parser);
	if (next == '"' || next == '\'')
		return lex_string(parser);
	if (expr_keyword(parser, "str"))
		return parse_str(parser, start);
	struct expr *call;

	if (parse_function(parser, &call))
		return call;
	if (expr_word_length(parser))
		return lex_variable(parser);
	if (next == '$' || next == '@')
		return expr_fail(parser, start, "%s are not supported in an expression",
				 next == '$' ? "variables" : "maps");
	return expr_fail(parser, start, "expected a number, a name or (");
}

/* The format of what an address points at. */
static uint8_t pointee_of(const struct expr *address)
{
	if (address->pointer.stars == 1)
		return address->pointer.format;
	return address->pointer.stars ? 8 : 8 | FORMAT_SIGNED;
}

static struct expr *read_at(struct expr *address)
{
	struct pointer_type pointer = address->pointer;

	pointer.stars -= pointer.stars > 0;
	return expr_node((struct expr){ .code = STEP_READ,
					.a = address,
					.detail = pointee_of(address),
					.pointer = pointer });
}

static struct expr *apply_prefix(struct expr_parser *parser, size_t start, struct expr *operand)
{
	char prefix = parser->source[start];

	operand = prefix == '*' ? need_address(parser, start, operand) :
				  need_number(parser, start, operand);
	if (!operand || prefix == '+')
		return operand;
	if (prefix == '*')
		return read_at(operand);
	if (prefix == '!')
		return expr_operator(OPERATOR_EQUAL, operand, expr_number(0));
	if (prefix == '~')
		return expr_operator(OPERATOR_XOR, operand, expr_number(-1));
	if (operand->code != STEP_NUMBER)
		return expr_operator(OPERATOR_SUBTRACT, expr_number(0), operand);
	/* The most negative number is written as the negation of one that is too large. */
	if (operand->number == 1ULL << 63)
		operand->detail |= FORMAT_SIGNED;
	operand->number = -operand->number;
	return operand;
}

static struct expr *parse_unary(struct expr_parser *parser)
{
	char next = expr_peek(parser);
	size_t start = parser->at;
	struct expr *result;

	if (parser->depth == NESTING_MAX_DEPTH)
		return expr_fail(parser, start, "this is nested too deeply");
	parser->depth++;
	if (next && strchr("-+!~*", next)) {
		parser->at++;
		result = apply_prefix(parser, start, parse_unary(parser));
	} else {
		result = parse_primary(parser);
		if (parser->dialect)
			result = parser->dialect->parse_members(parser, result);
	}
	parser->depth--;
	return result;
}

struct expr *expr_parse_address(struct expr_parser *parser, size_t start)
{
	return need_address(parser, start, parse_unary(parser));
}

/* As in C, pointers are moved and subtracted in units of what they point at. */
static struct expr *add_or_subtract(enum cell_operator operation, struct expr *a, struct expr *b)
{
	if (operation == OPERATOR_ADD && !a->pointer.stars && b->pointer.stars)
		return add_or_subtract(operation, b, a);
	int64_t unit = a->pointer.stars ? pointee_of(a) & FORMAT_SIZE : 1;

	if (operation == OPERATOR_SUBTRACT && a->pointer.stars && b->pointer.stars)
		return expr_operator(OPERATOR_DIVIDE, expr_signed(expr_operator(operation, a, b)),
				     expr_number(unit));
	if (unit > 1)
		b = expr_operator(OPERATOR_MULTIPLY, b, expr_number(unit));
	struct expr *result = expr_operator(operation, a, b);

	result->pointer = a->pointer;
	return result;
}

static struct expr *combine(struct expr_parser *parser, size_t at, enum cell_operator operation,
			    struct expr *a, struct expr *b)
{
	bool compares = operation == OPERATOR_EQUAL || operation == OPERATOR_UNEQUAL;
	const char *problem = NULL;

	if (a->is_string && b->is_string && compares) {
		struct expr *same =
			expr_node((struct expr){ .code = STEP_SAME_STRING, .a = a, .b = b });

		return operation == OPERATOR_EQUAL ?
			       same :
			       expr_operator(OPERATOR_EQUAL, same, expr_number(0));
	}
	if (a->is_string || b->is_string)
		problem = compares ? "this compares a string with a number; str(ADDRESS) reads a "
				     "string" :
				     "strings only compare, with == and !=";
	else if (MAX(a->depth, b->depth) >= PROGRAM_MAX_STEPS)
		problem = "this is too long";
	if (problem) {
		expr_free(a);
		expr_free(b);
		return expr_fail(parser, at, "%s", problem);
	}
	if (operation == OPERATOR_ADD || operation == OPERATOR_SUBTRACT)
		return add_or_subtract(operation, a, b);
	return expr_operator(operation, a, b);
}

static const struct binary *next_binary(const struct expr_parser *parser)
{
	for (size_t i = 0; i < ARRAY_SIZE(binaries); i++) {
		struct expr_parser ahead = { .source = parser->source, .at = parser->at };

		/* The slash before a block closes a one-liner's predicate. */
		if (expr_accept(&ahead, binaries[i].token))
			return expr_peek(&ahead) == '{' ? NULL : &binaries[i];
	}
	return NULL;
}

static struct expr *parse_binary(struct expr_parser *parser, int least_precedence)
{
	CLEANUP(expr_free_at) struct expr *left = parse_unary(parser);

	for (const struct binary *binary;
	     left && (binary = next_binary(parser)) && binary->precedence >= least_precedence;) {
		expr_accept(parser, binary->token);
		size_t at = parser->at - strlen(binary->token);
		struct expr *right = parse_binary(parser, binary->precedence + 1);

		if (!right)
			return NULL;
		left = combine(parser, at, binary->operation, take(left), right);
	}
	return take(left);
}

struct expr *expr_parse(struct expr_parser *parser)
{
	CLEANUP(expr_free_at) struct expr *expr = parse_binary(parser, 1);

	if (expr && expr_peek(parser) == '=')
		return expr_fail(parser, parser->at, "use == to compare");
	return take(expr);
}
