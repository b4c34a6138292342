#include "expr/query.h"

static void key_free(struct query_key *key)
{
	free(key->name);
	expr_free(key->expr);
}

void query_free(struct query *query)
{
	vec_each(&query->keys, key)
		key_free(key);
	vec_each(&query->details, detail)
		key_free(detail);
	vec_free(&query->keys);
	vec_free(&query->details);
	expr_free(take(query->value));
	expr_free(take(query->filter));
	free(take(query->value_name));
}

void query_add_key(struct query *query, const char *name, struct expr *expr)
{
	vec_each(&query->keys, key) {
		if (streq(key->name, name)) {
			expr_free(expr);
			return;
		}
	}
	vec_push(&query->keys, { xstrdup(name), expr });
}

void query_add_thread_keys(struct query *query)
{
	query_add_key(query, "pid", expr_input(INPUT_PID));
	query_add_key(query, "tid", expr_input(INPUT_TID));
	query_add_key(query, "comm", expr_input(INPUT_COMM));
}

void query_default_to_duration(struct query *query)
{
	if (query->value)
		return;
	query->value = expr_input(INPUT_DURATION);
	query->value_name = xstrdup("duration");
}

void query_add_filter(struct query *query, struct expr *expr)
{
	query->filter = query->filter ? expr_operator(OPERATOR_BOTH, query->filter, expr) : expr;
}

static bool expect_end(struct expr_parser *parser)
{
	return !expr_peek(parser) ||
	       expr_fail(parser, parser->at, "expected an operator or the end");
}

bool query_parse_keys(struct query *query, struct expr_parser *parser)
{
	do {
		size_t start = parser->at;

		if (query->keys.count == QUERY_MAX_KEYS)
			return expr_fail(parser, start, "there can be at most %d keys",
					 QUERY_MAX_KEYS);
		struct expr *expr = expr_parse(parser);

		if (!expr)
			return false;
		AUTO_FREE char *name = expr_text_since(parser, start);

		query_add_key(query, name, expr);
	} while (expr_accept(parser, ","));
	return expect_end(parser);
}

static struct expr *parse_number(struct expr_parser *parser, const char *remedy)
{
	CLEANUP(expr_free_at) struct expr *expr = expr_parse(parser);

	if (!expr || !expect_end(parser))
		return NULL;
	return expr->is_string ? expr_fail(parser, 0, "this is a string; %s", remedy) : take(expr);
}

bool query_parse_value(struct query *query, struct expr_parser *parser)
{
	query->value = parse_number(parser, "count strings with --by");
	if (query->value)
		query->value_name = expr_text_since(parser, 0);
	return query->value;
}

bool query_parse_filter(struct query *query, struct expr_parser *parser)
{
	struct expr *expr = parse_number(parser, "compare it with == or !=");

	if (expr)
		query_add_filter(query, expr);
	return expr;
}

uint32_t query_inputs(const struct query *query)
{
	uint32_t inputs = (query->value ? query->value->inputs : 0) |
			  (query->filter ? query->filter->inputs : 0);

	vec_each(&query->keys, key)
		inputs |= key->expr->inputs;
	if (query->has_typed_details)
		vec_each(&query->details, detail)
			inputs |= detail->expr->inputs;
	return inputs;
}

bool query_reads_cmdline(const struct query *query)
{
	return query->names_processes || (query_inputs(query) & INPUT_BIT(INPUT_CMDLINE));
}

static bool reads_globals(const struct expr *expr)
{
	return expr &&
	       (expr->code == STEP_GLOBAL || reads_globals(expr->a) || reads_globals(expr->b));
}

bool query_reads_globals(const struct query *query)
{
	bool reads = reads_globals(query->value) || reads_globals(query->filter);

	vec_each(&query->keys, key)
		reads |= reads_globals(key->expr);
	vec_each(&query->details, detail)
		reads |= reads_globals(detail->expr);
	return reads;
}
