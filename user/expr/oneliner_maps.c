/* The statements of a one-liner that add to a map: @name[KEYS] = AGGREGATE. */
#include "expr/oneliner_parts.h"

#define LHIST_MAX_LINES 1000

static bool refuse_value(struct expr_parser *parser)
{
	AUTO_FREE char *command = probe_nearest_command(clause_of(parser)->probe);

	if (!expr_peek(parser))
		return expr_fail(parser, parser->at, "the program ends too soon");
	return expr_fail(
		parser, parser->at,
		"a map that stores a value is not supported; give it count(), sum(), avg(), "
		"min(), max(), stats(), hist() or lhist(), or see each value with `%s --each`",
		command);
}

static bool parse_stack_key(struct expr_parser *parser, struct oneliner_map *map)
{
	int64_t limit = 0;

	if (!expr_accept(parser, "("))
		return true;
	if (expr_keyword(parser, "perf") || expr_keyword(parser, "bpftrace"))
		expr_accept(parser, ",");
	if (expr_peek(parser) != ')' && !oneliner_parse_constant(parser, &limit))
		return false;
	map->frame_limit = limit;
	return oneliner_expect(parser, ")");
}

static bool parse_keys(struct expr_parser *parser, struct oneliner_map *map, struct query *query)
{
	size_t count = 0;

	do {
		size_t start = parser->at;

		if (count == QUERY_MAX_KEYS)
			return expr_fail(parser, start, "there can be at most %d keys",
					 QUERY_MAX_KEYS);
		if (expr_keyword(parser, "ustack") || expr_keyword(parser, "kstack")) {
			map->shape[count++] = parser->source[parser->at - strlen("ustack")];
			query->has_stack = true;
			if (!parse_stack_key(parser, map))
				return false;
			continue;
		}
		struct expr *key = expr_parse(parser);

		if (!key)
			return false;
		map->shape[count++] = 'e';
		vec_push(&query->keys, { expr_text_since(parser, start), key });
	} while (expr_accept(parser, ","));
	return oneliner_expect(parser, "]");
}

/* (v >= low) * (1 + (v < high) * ((v - low) / step) + (v >= high) * lines) */
static struct expr *line_of(const struct expr *value, const struct oneliner_map *map)
{
	struct expr *inside = expr_operator(
		OPERATOR_MULTIPLY,
		expr_operator(OPERATOR_LESS, expr_copy(value), expr_number(map->high)),
		expr_operator(
			OPERATOR_DIVIDE,
			expr_operator(OPERATOR_SUBTRACT, expr_copy(value), expr_number(map->low)),
			expr_number(map->step)));
	struct expr *above = expr_operator(
		OPERATOR_MULTIPLY,
		expr_operator(OPERATOR_AT_LEAST, expr_copy(value), expr_number(map->high)),
		expr_number(oneliner_lines(map)));

	return expr_operator(
		OPERATOR_MULTIPLY,
		expr_operator(OPERATOR_AT_LEAST, expr_copy(value), expr_number(map->low)),
		expr_operator(OPERATOR_ADD, expr_number(1),
			      expr_operator(OPERATOR_ADD, inside, above)));
}

static bool parse_lhist_bounds(struct expr_parser *parser, struct oneliner_map *map,
			       struct query *query)
{
	size_t start = parser->at;

	if (!oneliner_expect(parser, ",") || !oneliner_parse_constant(parser, &map->low) ||
	    !oneliner_expect(parser, ",") || !oneliner_parse_constant(parser, &map->high) ||
	    !oneliner_expect(parser, ",") || !oneliner_parse_constant(parser, &map->step))
		return false;
	if (map->step <= 0 || map->high <= map->low || oneliner_lines(map) > LHIST_MAX_LINES)
		return expr_fail(
			parser, start,
			"lhist needs min below max, and a step that gives at most %d lines",
			LHIST_MAX_LINES);
	/* Compared with an unsigned value, a negative bound would become a huge number. */
	CLEANUP(expr_free_at)
	struct expr *value =
		map->low < 0 ? expr_signed(expr_copy(query->value)) : expr_copy(query->value);

	vec_push(&query->keys, { xstrdup("line"), line_of(value, map) });
	return true;
}

static bool parse_value(struct expr_parser *parser, struct query *query)
{
	size_t start = parser->at;

	query->value = expr_parse(parser);
	query->value_name = expr_text_since(parser, start);
	return query->value &&
	       (!query->value->is_string ||
		expr_fail(parser, start, "this needs a number; count strings as keys"));
}

static bool parse_aggregate(struct expr_parser *parser, struct oneliner_map *map,
			    struct query *query)
{
	static const char *const names[] = { "count", "sum",   "avg",  "min",
					     "max",   "stats", "hist", "lhist" };
	size_t aggregate = 0;

	if (expr_accept(parser, "++"))
		return true;
	map->aggregate = AGGREGATE_SUM;
	if (expr_accept(parser, "+="))
		return parse_value(parser, query);
	if (!oneliner_expect(parser, "="))
		return false;
	while (aggregate < ARRAY_SIZE(names) && !expr_keyword(parser, names[aggregate]))
		aggregate++;
	if (aggregate == ARRAY_SIZE(names))
		return refuse_value(parser);
	map->aggregate = aggregate;
	return oneliner_expect(parser, "(") &&
	       (aggregate == AGGREGATE_COUNT || parse_value(parser, query)) &&
	       (aggregate != AGGREGATE_LHIST || parse_lhist_bounds(parser, map, query)) &&
	       oneliner_expect(parser, ")");
}

/* Connects the newest job to its map, which an earlier statement may already have created. */
static bool join_map(struct expr_parser *parser, size_t start, struct oneliner *oneliner,
		     const struct oneliner_map *map)
{
	struct oneliner_job *job = vec_last(&oneliner->jobs);

	for (job->map = 0; job->map < oneliner->maps.count; job->map++) {
		const struct oneliner_map *known = &oneliner->maps.items[job->map];

		if (!streq(known->name, map->name))
			continue;
		return (known->aggregate == map->aggregate && streq(known->shape, map->shape) &&
			known->low == map->low && known->high == map->high &&
			known->step == map->step && known->frame_limit == map->frame_limit) ||
		       expr_fail(parser, start,
				 "%s was used with other keys or another function; name this one "
				 "otherwise",
				 map->name);
	}
	vec_push(&oneliner->maps, *map);
	vec_last(&oneliner->maps)->name = xstrdup(map->name);
	return true;
}

bool parse_map_statement(struct expr_parser *parser, const char *name, size_t start)
{
	struct oneliner_map map = { .name = (char *)name };
	struct oneliner_job *job = clause_add_job(parser, start);

	return job && (!expr_accept(parser, "[") || parse_keys(parser, &map, &job->query)) &&
	       parse_aggregate(parser, &map, &job->query) &&
	       join_map(parser, start, clause_of(parser)->oneliner, &map);
}
