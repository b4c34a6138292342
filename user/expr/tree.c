#include "expr/tree.h"

struct expr *expr_node(struct expr node)
{
	const struct expr *children[] = { node.a, node.b };
	struct expr *copy = xcalloc(1, sizeof(*copy));

	for (size_t i = 0; i < ARRAY_SIZE(children) && children[i]; i++) {
		node.inputs |= children[i]->inputs;
		node.depth = MAX(node.depth, children[i]->depth + 1);
	}
	*copy = node;
	return copy;
}

void expr_free(struct expr *expr)
{
	if (!expr)
		return;
	expr_free(expr->a);
	expr_free(expr->b);
	free(expr->literal);
	free(expr);
}

struct expr *expr_copy(const struct expr *expr)
{
	if (!expr)
		return NULL;
	struct expr node = *expr;

	node.a = expr_copy(expr->a);
	node.b = expr_copy(expr->b);
	node.literal = expr->literal ? xstrdup(expr->literal) : NULL;
	return expr_node(node);
}

struct expr *expr_input(enum input input)
{
	return expr_node((struct expr){
		.code = STEP_INPUT,
		.detail = input,
		.inputs = INPUT_BIT(input),
		.is_string = input == INPUT_COMM || input == INPUT_STATE || input == INPUT_PROBE ||
			     input == INPUT_CONTAINER || input == INPUT_CMDLINE ||
			     (INPUT_BIT(input) & INPUTS_TOUCHED),
		.length = input == INPUT_FILE ? FILE_MAX_BYTES :
			  input == INPUT_PEER ? PEER_MAX_BYTES :
						COMM_BYTES - 2,
	});
}

struct expr *expr_number(int64_t value)
{
	return expr_node(
		(struct expr){ .code = STEP_NUMBER, .number = value, .detail = 8 | FORMAT_SIGNED });
}

struct expr *expr_operator(enum cell_operator operation, struct expr *a, struct expr *b)
{
	return expr_node(
		(struct expr){ .code = STEP_OPERATOR, .detail = operation, .a = a, .b = b });
}

struct expr *expr_signed(struct expr *number)
{
	return expr_cast(number, 8 | FORMAT_SIGNED);
}

struct expr *expr_cast(struct expr *number, uint8_t format)
{
	return expr_node((struct expr){ .code = STEP_CAST, .detail = format, .a = number });
}

struct expr *expr_read(struct expr *address, uint8_t format)
{
	return expr_node((struct expr){ .code = STEP_READ, .detail = format, .a = address });
}

struct expr *expr_read_string(struct expr *address, uint32_t length)
{
	return expr_node((struct expr){
		.code = STEP_READ_STRING, .a = address, .length = length, .is_string = true });
}

struct expr *expr_ip_address(struct expr *address, uint8_t size)
{
	return expr_node((struct expr){ .code = STEP_IP_ADDRESS,
					.detail = size,
					.a = address,
					.length = IP_ADDRESS_MAX_BYTES,
					.is_string = true });
}

struct expr *expr_join(struct expr *list)
{
	return expr_node((struct expr){
		.code = STEP_JOIN, .a = list, .length = STRING_MAX_BYTES, .is_string = true });
}
