#include "source/kernel/members.h"

#include "source/kernel/types.h"

#define NAMES_MAX_SHOWN 150

/*
 * What a chain such as p->se.load has reached so far: either a value, or an object in memory that
 * has not been read, because a further member may lie inside it.
 */
struct reached {
	struct expr *expr; /* the value, or the address that the object's offset counts from */
	bool is_in_memory;
	struct type_member object; /* only its type, for a value */
};

static void reached_free(struct reached *reached)
{
	expr_free(reached->expr);
}

struct expr *expr_with_type(struct expr *expr, struct data_type type)
{
	struct type_shape shape = type_shape(type);
	struct type_shape target = type_shape(shape.element);

	expr->type = type;
	if (target.format)
		expr->pointer = (struct pointer_type){ 1, target.format };
	return expr;
}

static struct expr *plus(struct expr *address, uint64_t offset)
{
	return offset ? expr_operator(OPERATOR_ADD, address, expr_number((int64_t)offset)) :
			address;
}

/* Shifts the field to the top of a word and back down, which also extends its sign. */
static struct expr *read_bit_field(struct expr *base, struct type_member field, uint8_t format)
{
	uint32_t unit_bits = 8 * (format & FORMAT_SIZE), first = field.bit_offset % unit_bits;
	struct expr *unit = expr_read(plus(base, (field.bit_offset - first) / 8), format);
	struct expr *raised =
		expr_operator(OPERATOR_SHIFT_LEFT, unit, expr_number(64 - first - field.bit_count));

	return expr_operator(OPERATOR_SHIFT_RIGHT,
			     expr_cast(raised, sizeof(uint64_t) | (format & FORMAT_SIGNED)),
			     expr_number(64 - field.bit_count));
}

/* Takes the value out of reached. An array of characters is a string, and any other its address. */
static struct expr *take_value(struct expr_parser *parser, struct reached *reached)
{
	struct type_member object = reached->object;
	struct type_shape shape = type_shape(object.type);

	if (!reached->is_in_memory)
		return take(reached->expr);
	if (shape.format && object.bit_count)
		return read_bit_field(take(reached->expr), object, shape.format);
	CLEANUP(expr_free_at)
	struct expr *address = plus(take(reached->expr), object.bit_offset / 8);

	if (shape.format)
		return expr_with_type(expr_read(take(address), shape.format), object.type);
	if (shape.kind == TYPE_ARRAY && type_shape(shape.element).is_character)
		return expr_read_string(take(address), MIN(shape.count ?: STRING_DEFAULT_BYTES,
							   STRING_DEFAULT_BYTES));
	if (shape.kind == TYPE_ARRAY)
		return expr_with_type(expr_cast(take(address), sizeof(uint64_t)), object.type);
	if (streq(shape.name, "in6_addr"))
		return expr_ip_address(take(address), shape.size);
	if (shape.kind != TYPE_RECORD)
		return expr_fail(parser, parser->at, "this field is no integer, pointer or string");
	AUTO_FREE char *names = type_member_names(object.type);

	return expr_fail(parser, parser->at, "this is a struct; add . and one of its fields: %.*s",
			 NAMES_MAX_SHOWN, names);
}

/* Moves from a pointer or an array to its first element. */
static bool dereference(struct expr_parser *parser, size_t at, struct reached *reached)
{
	struct type_shape shape = type_shape(reached->object.type);

	if (shape.kind == TYPE_RECORD)
		return expr_fail(parser, at, "this is a struct and no pointer; use .FIELD");
	if (!shape.element.id)
		return expr_fail(parser, at,
				 "the type that this points at is not known; cast it, as in "
				 "((struct file *)arg0)->f_flags");
	if (shape.kind == TYPE_POINTER) {
		struct expr *pointer = take_value(parser, reached);

		*reached = (struct reached){ .expr = pointer };
	}
	reached->is_in_memory = true;
	reached->object.type = shape.element;
	return reached->expr;
}

static bool parse_field(struct expr_parser *parser, struct reached *reached)
{
	size_t length = expr_word_length(parser), start = parser->at;
	AUTO_FREE char *name = xstrndup(parser->source + start, length);
	AUTO_FREE char *record = type_spelling(reached->object.type);
	struct suggestion suggestion = { .typed = name };
	struct type_member member;

	parser->at += length;
	if (type_shape(reached->object.type).kind != TYPE_RECORD || !reached->is_in_memory)
		return expr_fail(parser, start, "%s has no fields%s", record,
				 has_suffix(record, "*") ? "; follow a pointer with ->" : "");
	if (type_find_member(reached->object.type, name, &member, &suggestion)) {
		member.bit_offset += reached->object.bit_offset;
		reached->object = member;
		return true;
	}
	if (length && suggestion.best)
		return expr_fail(parser, start, "%s has no field %s; did you mean %s?", record,
				 name, suggestion.best);
	AUTO_FREE char *names = type_member_names(reached->object.type);

	return expr_fail(parser, start, "%s has no field '%s'; it has %.*s%s", record, name,
			 NAMES_MAX_SHOWN, names, strlen(names) > NAMES_MAX_SHOWN ? "..." : "");
}

static bool parse_index(struct expr_parser *parser, struct reached *reached)
{
	size_t start = parser->at;
	CLEANUP(expr_free_at) struct expr *index = expr_parse(parser);

	if (!index || index->is_string || (index->inputs & INPUTS_IN_LOADER))
		return expr_fail(parser, start, "an index is a number that the kernel knows");
	reached->expr =
		expr_operator(OPERATOR_ADD, reached->expr,
			      expr_operator(OPERATOR_MULTIPLY, take(index),
					    expr_number(type_shape(reached->object.type).size)));
	return expr_accept(parser, "]") || expr_fail(parser, parser->at, "expected ]");
}

bool members_follow(struct expr_parser *parser)
{
	char next = expr_peek(parser);

	return next == '.' || next == '[' || after_prefix(parser->source + parser->at, "->");
}

struct expr *members_parse(struct expr_parser *parser, struct expr *operand)
{
	CLEANUP(reached_free) struct reached reached = { operand, .object.type = operand->type };

	while (members_follow(parser)) {
		size_t at = parser->at;
		bool is_parsed;

		if (reached.expr->depth >= PROGRAM_MAX_STEPS)
			return expr_fail(parser, at, "this is too long");
		if (expr_accept(parser, "."))
			is_parsed = parse_field(parser, &reached);
		else if (expr_accept(parser, "->"))
			is_parsed =
				dereference(parser, at, &reached) && parse_field(parser, &reached);
		else
			is_parsed = expr_accept(parser, "[") && dereference(parser, at, &reached) &&
				    parse_index(parser, &reached);
		if (!is_parsed)
			return NULL;
	}
	return take_value(parser, &reached);
}
