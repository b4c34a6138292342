#include "expr/functions.h"

#include "base/glob_atom.h"
#include "expr/tree.h"
#include "wildcard.h"

static bool expect(struct expr_parser *parser, const char *token, const char *example)
{
	return expr_accept(parser, token) ||
	       expr_fail(parser, parser->at, "expected %s as in %s", token, example);
}

static bool reads_memory(const struct expr *expr)
{
	return expr->code == STEP_READ || expr->code == STEP_READ_STRING ||
	       expr->code == STEP_IP_ADDRESS;
}

/*
 * Adds INPUT_AFTER to every address. Its value is 0, but it is known only at the return, so the
 * reads wait until then. The arguments that the addresses come from are still those of the entry.
 */
static void delay_reads(struct expr *expr)
{
	struct expr *children[] = { expr->a, expr->b };

	for (size_t i = 0; i < ARRAY_SIZE(children) && children[i]; i++) {
		delay_reads(children[i]);
		expr->inputs |= children[i]->inputs;
	}
	if (!reads_memory(expr) || !expr->a || (expr->a->inputs & INPUT_BIT(INPUT_AFTER)))
		return;
	expr->a = expr_operator(OPERATOR_ADD, expr->a, expr_input(INPUT_AFTER));
	expr->inputs |= expr->a->inputs;
}

static struct expr *parse_after(struct expr_parser *parser, size_t start, const char *example)
{
	if (!(parser->inputs & INPUT_BIT(INPUT_AFTER)))
		return expr_fail(parser, start,
				 "%s has no after(), for it sees no call's return; leave it out",
				 parser->source_name);
	CLEANUP(expr_free_at) struct expr *inner = expr_parse(parser);

	if (!inner || !expect(parser, ")", example))
		return NULL;
	delay_reads(inner);
	if (!(inner->inputs & INPUT_BIT(INPUT_AFTER)))
		return expr_fail(parser, start,
				 "this reads no memory; put the read inside, as in %s", example);
	return take(inner);
}

/* Parses the quoted string that ends a call. */
static char *parse_last_literal(struct expr_parser *parser, const char *example)
{
	expr_peek(parser);
	size_t at = parser->at;
	CLEANUP(expr_free_at) struct expr *literal = expr_parse(parser);

	if (!literal || literal->code != STEP_LITERAL) {
		/* A bare word is more likely to lack its quotes than to be a misspelled name. */
		*parser->error = '\0';
		return expr_fail(parser, at, "expected a string in quotes, as in %s", example);
	}
	return expect(parser, ")", example) ? take(literal->literal) : NULL;
}

static struct expr *parse_glob(struct expr_parser *parser, size_t start, const char *example)
{
	expr_peek(parser);
	size_t at = parser->at;
	CLEANUP(expr_free_at) struct expr *string = expr_parse(parser);

	if (string && !string->is_string)
		return expr_fail(parser, at, "this needs a string; str(ADDRESS) reads one");
	char *pattern =
		string && expect(parser, ",", example) ? parse_last_literal(parser, example) : NULL;

	return pattern ? expr_node((struct expr){
				 .code = STEP_GLOB, .a = take(string), .literal = pattern }) :
			 NULL;
}

static struct expr *parse_uaddr(struct expr_parser *parser, size_t start, const char *example)
{
	/* Sources of waits look at some threads from outside, and cannot read memory for them. */
	if ((parser->inputs & (INPUT_BIT(INPUT_STATE) | INPUT_BIT(INPUT_DURATION))) &&
	    !(parser->inputs & INPUTS_ARGUMENTS))
		return expr_fail(
			parser, start,
			"%s has no uaddr(); use it in usdt, func, syscalls or a CPU profile",
			parser->source_name);
	char *symbol = parse_last_literal(parser, example);

	return symbol ? expr_node((struct expr){ .code = STEP_GLOBAL, .literal = symbol }) : NULL;
}

bool parse_function(struct expr_parser *parser, struct expr **call)
{
	static const struct {
		const char *name, *example;
		struct expr *(*parse)(struct expr_parser *parser, size_t start,
				      const char *example);
	} functions[] = {
		{ "after", "after(str(arg1))", parse_after },
		{ "glob", "glob(comm, \"worker*\")", parse_glob },
		{ "uaddr", "*(int32*)uaddr(\"counter\")", parse_uaddr },
	};
	size_t start = parser->at;

	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		if (!expr_keyword(parser, functions[i].name))
			continue;
		*call = expect(parser, "(", functions[i].example) ?
				functions[i].parse(parser, start, functions[i].example) :
				NULL;
		return true;
	}
	return false;
}

static void compile_atom(const char *atom, token_vec *tokens)
{
	size_t length = glob_atom_length(atom), first = tokens->count + 1;

	if (*atom == '?') {
		vec_push(tokens, WILDCARD_ANY);
	} else if (*atom != '[' || length == 1) {
		vec_push(tokens, (uint8_t)atom[length - 1]);
	} else {
		vec_push(tokens, WILDCARD_SET);
		vec_extend(tokens, first + WILDCARD_SET_TOKENS);
		for (int byte = 1; byte <= UINT8_MAX; byte++)
			tokens->items[first + byte / 16] |= glob_atom_matches(atom, byte)
							    << byte % 16;
	}
}

void wildcard_compile(const char *pattern, token_vec *tokens)
{
	while (*pattern) {
		size_t stars = strspn(pattern, "*");

		if (stars)
			vec_push(tokens, WILDCARD_STAR);
		else
			compile_atom(pattern, tokens);
		pattern += stars ?: glob_atom_length(pattern);
	}
	vec_push(tokens, WILDCARD_END);
}
