#include "expr/oneliner.h"

#include "base/parse.h"

#define LHIST_MAX_LINES 1000

struct word_advice {
	const char *word, *advice;
};

static const struct word_advice other_probes[] = {
	{ "BEGIN", "tracer says on standard error when it has begun" },
	{ "END", "maps are printed at the end" },
	{ "interval", "use `tracer usdt` or `tracer func` with -i, or end the run with -d" },
	{ "software", "use `tracer --event page-faults` or `--event context-switches`" },
	{ "hardware", "use `tracer --event cycles`" },
	{ NULL, "tracer probes user space; `tracer -p PID` shows time in the kernel" },
};

static const struct word_advice other_statements[] = {
	{ "printf", "to print every event, use `tracer usdt --each` or `tracer func --each`" },
	{ "print", "to report now and then, use `tracer usdt -i 1s` or `tracer func -i 1s`" },
	{ "exit", "use -d" },
	{ "nsecs", "to time a function, use `tracer func`" },
	{ "delete", "to time a function, use `tracer func`" },
	{ "if", "use a /predicate/" },
	{ NULL, "give a map count(), sum(), avg(), min(), max(), stats(), hist() or lhist(), or "
		"use `tracer usdt --each`" },
};

void oneliner_free(struct oneliner *oneliner)
{
	vec_each(&oneliner->maps, map)
		free(map->name);
	vec_each(&oneliner->jobs, job) {
		free(job->pattern);
		query_free(&job->query);
	}
	vec_free(&oneliner->maps);
	vec_free(&oneliner->jobs);
}

static bool refuse(struct expr_parser *parser, const struct word_advice *advice)
{
	size_t length = expr_word_length(parser);
	const char *text = parser->source + parser->at;

	if (!*text)
		return expr_fail(parser, parser->at, "the program ends too soon");
	AUTO_FREE char *word = xstrndup(text, length ?: MAX(strcspn(text, " \t\n=;({"), 1));

	while (advice->word && !streq(advice->word, word))
		advice++;
	return expr_fail(parser, parser->at, "%s is not supported; %s", word, advice->advice);
}

static bool expect(struct expr_parser *parser, const char *token)
{
	return expr_accept(parser, token) || expr_fail(parser, parser->at, "expected %s", token);
}

/* The rest of a probe's name, without quotes. */
static char *parse_location(struct expr_parser *parser)
{
	char *text = xcalloc(strlen(parser->source) + 1, 1), *end = text;

	for (bool is_quoted = false; parser->source[parser->at]; parser->at++) {
		char next = parser->source[parser->at];

		if (!is_quoted && strchr(" \t\r\n,{", next))
			break;
		if (next == '"')
			is_quoted = !is_quoted;
		else
			*end++ = next;
	}
	return text;
}

static bool parse_rate(struct expr_parser *parser, size_t start, const char *text,
		       uint64_t *period_ns)
{
	const char *colon = strchr(text, ':');
	uint64_t number;

	if (colon && parse_unsigned(colon + 1, 1, NS_PER_S, &number) == 0) {
		AUTO_FREE char *duration =
			xasprintf("%s%.*s", colon + 1, (int)(colon - text), text);

		*period_ns = NS_PER_S / number;
		if (after_prefix(text, "hz:") || parse_duration(duration, period_ns) == 0)
			return true;
	}
	return expr_fail(parser, start, "expected a rate, as in profile:hz:99");
}

static bool parse_probe(struct expr_parser *parser, struct oneliner_job *probe)
{
	static const char *const prefixes[][2] = {
		[PROBE_USDT] = { "usdt:", "U:" },
		[PROBE_PROFILE] = { "profile:", "p:" },
		[PROBE_ENTRY] = { "uprobe:", "u:" },
		[PROBE_RETURN] = { "uretprobe:", "ur:" },
	};
	size_t kind = 0;

	while (kind < ARRAY_SIZE(prefixes) && !expr_accept(parser, prefixes[kind][0]) &&
	       !expr_accept(parser, prefixes[kind][1]))
		kind++;
	if (kind == ARRAY_SIZE(prefixes))
		return refuse(parser, other_probes);
	size_t start = parser->at;

	probe->probe = kind;
	probe->pattern = parse_location(parser);
	if (!*probe->pattern)
		return expr_fail(parser, start, "expected what to probe");
	return kind != PROBE_PROFILE ||
	       parse_rate(parser, start, probe->pattern, &probe->period_ns);
}

static bool parse_constant(struct expr_parser *parser, int64_t *value)
{
	size_t start = parser->at;
	CLEANUP(expr_free_at) struct expr *expr = expr_parse(parser);

	if (!expr || expr->code != STEP_NUMBER)
		return expr_fail(parser, start, "expected a number");
	*value = (int64_t)expr->number;
	return true;
}

static bool parse_stack_key(struct expr_parser *parser, struct oneliner_map *map)
{
	int64_t limit = 0;

	if (!expr_accept(parser, "("))
		return true;
	if (expr_keyword(parser, "perf") || expr_keyword(parser, "bpftrace"))
		expr_accept(parser, ",");
	if (expr_peek(parser) != ')' && !parse_constant(parser, &limit))
		return false;
	map->frame_limit = limit;
	return expect(parser, ")");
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
		struct expr *key =
			expr_keyword(parser, "func") ? expr_input(INPUT_PROBE) : expr_parse(parser);

		if (!key)
			return false;
		map->shape[count++] = 'e';
		vec_push(&query->keys, { expr_text_since(parser, start), key });
	} while (expr_accept(parser, ","));
	return expect(parser, "]");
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

	if (!expect(parser, ",") || !parse_constant(parser, &map->low) || !expect(parser, ",") ||
	    !parse_constant(parser, &map->high) || !expect(parser, ",") ||
	    !parse_constant(parser, &map->step))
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
	if (!expect(parser, "="))
		return false;
	while (aggregate < ARRAY_SIZE(names) && !expr_keyword(parser, names[aggregate]))
		aggregate++;
	if (aggregate == ARRAY_SIZE(names))
		return refuse(parser, other_statements);
	map->aggregate = aggregate;
	return expect(parser, "(") &&
	       (aggregate == AGGREGATE_COUNT || parse_value(parser, query)) &&
	       (aggregate != AGGREGATE_LHIST || parse_lhist_bounds(parser, map, query)) &&
	       expect(parser, ")");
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

static bool parse_statement(struct expr_parser *parser, struct oneliner *oneliner,
			    const struct oneliner_job *probe, const struct expr *predicate)
{
	if (expr_peek(parser) != '@')
		return refuse(parser, other_statements);
	size_t start = parser->at++;

	if (oneliner->jobs.count == ONELINER_MAX_JOBS)
		return expr_fail(parser, start,
				 "there can be at most %d statements over all probes",
				 ONELINER_MAX_JOBS);
	size_t name_length = expr_word_length(parser);

	parser->at += name_length;
	AUTO_FREE char *name = expr_text_since(parser, start);
	struct oneliner_map map = { .name = name };

	vec_push(&oneliner->jobs, { probe->probe, xstrdup(probe->pattern), probe->period_ns,
				    .query.filter = expr_copy(predicate) });
	struct query *query = &vec_last(&oneliner->jobs)->query;

	return (!expr_accept(parser, "[") || parse_keys(parser, &map, query)) &&
	       parse_aggregate(parser, &map, query) && join_map(parser, start, oneliner, &map);
}

static bool parse_action(struct expr_parser *parser, struct oneliner *oneliner,
			 const struct oneliner_job *probe)
{
	static const char *const names[] = { "a USDT probe", "a profile probe", "a uprobe",
					     "a uretprobe" };
	CLEANUP(expr_free_at) struct expr *predicate = NULL;

	parser->source_name = names[probe->probe];
	parser->inputs = INPUTS_COMMON | (probe->probe == PROBE_PROFILE ? 0 : INPUTS_ARGUMENTS) |
			 (probe->probe == PROBE_RETURN ? INPUTS_AT_RETURN : 0);
	if (expr_accept(parser, "/")) {
		size_t start = parser->at;

		if (!(predicate = expr_parse(parser)) || !expect(parser, "/"))
			return false;
		if (predicate->is_string)
			return expr_fail(parser, start,
					 "this is a string; compare it with == or !=");
	}
	if (!expect(parser, "{"))
		return false;
	do {
		if (!parse_statement(parser, oneliner, probe, predicate))
			return false;
	} while (expr_accept(parser, ";") && expr_peek(parser) != '}');
	return expect(parser, "}");
}

/* The action is parsed once for each probe before it, because each offers its own inputs. */
static bool parse_clause(struct expr_parser *parser, struct oneliner *oneliner)
{
	CLEANUP(oneliner_free) struct oneliner probes = { 0 };

	do {
		vec_extend(&probes.jobs, probes.jobs.count + 1);
		if (!parse_probe(parser, vec_last(&probes.jobs)))
			return false;
	} while (expr_accept(parser, ","));
	size_t action = parser->at;

	vec_each(&probes.jobs, probe) {
		parser->at = action;
		if (!parse_action(parser, oneliner, probe))
			return false;
	}
	return true;
}

bool oneliner_parse(struct expr_parser *parser, struct oneliner *oneliner)
{
	do {
		if (!parse_clause(parser, oneliner))
			return false;
	} while (expr_peek(parser));
	return true;
}
