/* The clauses and statements of a one-liner. oneliner_parts.h lists the other parts. */
#include "expr/oneliner_parts.h"

#define PROBES_MAX_COUNT 64

typedef VEC(struct oneliner_probe) probe_vec;

/* What to do instead of a word. The nearest command stands between the two texts. */
struct word_advice {
	const char *words; /* each between spaces */
	const char *before, *options;
};

static const struct word_advice other_statements[] = {
	{ " print clear zero time ", "put print() and clear() in interval:s:1 { }, or use",
	  " -i 1s" },
	{ " exit ", "put it in interval:s:5 { }, or use", " -d 5s" },
	{ " if ", "use a /predicate/, or", " --where EXPR" },
	{ " system signal override cat ", "tracer only observes; a script can read",
	  " --each --format json" },
	{ NULL, "write each expression in its place, or use", " --by EXPR --hist EXPR" },
};

static const struct word_advice other_operands[] = {
	{ " ustack kstack ", "a stack can only be the key of a map; to print each, use",
	  " --each --stack" },
	{ " elapsed strftime ", "for the time of each event, use", " --each" },
	{ " ksym usym ", "to name the callers, use", " --stack" },
	{ " cgroup cgroupid ", "use --cgroup, or", " --by container" },
	{ " uid gid username curtask rand ", "to tell processes apart, use", " --by pid,comm" },
	{ 0 },
};

void oneliner_free(struct oneliner *oneliner)
{
	vec_each(&oneliner->maps, map)
		free(map->name);
	vec_each(&oneliner->jobs, job) {
		free(job->probe.pattern);
		query_free(&job->query);
		print_format_free(&job->format);
		timer_use_free(&job->reading);
	}
	vec_each(&oneliner->timers, timer) {
		free(timer->probe.pattern);
		timer_use_free(&timer->set);
	}
	vec_each(&oneliner->commands, command)
		free(command->text);
	vec_free(&oneliner->maps);
	vec_free(&oneliner->jobs);
	vec_free(&oneliner->timers);
	vec_free(&oneliner->commands);
}

bool oneliner_refuse(struct expr_parser *parser, const char *advice)
{
	size_t length = expr_word_length(parser);
	const char *text = parser->source + parser->at;

	if (!*text)
		return expr_fail(parser, parser->at, "the program ends too soon");
	length = length ?: MAX(strcspn(text, " \t\n=;({["), 1);
	return expr_fail(parser, parser->at, "%.*s%s is not supported; %s", (int)MIN(length, 40),
			 text, text[length] == '(' ? "()" : "", advice);
}

/* The entry for the word that comes next, or else the last. */
static const struct word_advice *find_advice(struct expr_parser *parser,
					     const struct word_advice *advice)
{
	int length = (int)expr_word_length(parser);
	AUTO_FREE char *word = xasprintf(" %.*s ", length, parser->source + parser->at);

	while (advice->words && !strstr(advice->words, word))
		advice++;
	return advice;
}

static bool refuse_with(struct expr_parser *parser, const struct word_advice *advice)
{
	AUTO_FREE char *command = probe_nearest_command(clause_of(parser)->probe);
	AUTO_FREE char *text = xasprintf("%s `%s%s`", advice->before, command, advice->options);

	return oneliner_refuse(parser, text);
}

bool oneliner_expect(struct expr_parser *parser, const char *token)
{
	return expr_accept(parser, token) || expr_fail(parser, parser->at, "expected %s", token);
}

bool oneliner_parse_constant(struct expr_parser *parser, int64_t *value)
{
	size_t start = parser->at;
	CLEANUP(expr_free_at) struct expr *expr = expr_parse(parser);

	if (!expr || expr->code != STEP_NUMBER)
		return expr_fail(parser, start, "expected a number");
	*value = (int64_t)expr->number;
	return true;
}

char *oneliner_parse_map_name(struct expr_parser *parser)
{
	size_t start = parser->at++, length = expr_word_length(parser);

	parser->at += length;
	return expr_text_since(parser, start);
}

/* The kernel's dialect finds its state through parser->dialect, so that is swapped meanwhile. */
static bool parse_kernel_operand(struct expr_parser *parser, struct expr **operand)
{
	const struct clause *clause = clause_of(parser);

	parser->dialect = clause->kernel;
	bool is_parsed = clause->kernel && clause->kernel->parse_operand(parser, operand);

	parser->dialect = &clause->dialect;
	return is_parsed;
}

static struct expr *parse_members(struct expr_parser *parser, struct expr *operand)
{
	const struct clause *clause = clause_of(parser);

	parser->dialect = clause->kernel;
	operand = clause->kernel ? clause->kernel->parse_members(parser, operand) : operand;
	parser->dialect = &clause->dialect;
	return operand;
}

static bool parse_operand(struct expr_parser *parser, struct expr **operand)
{
	const struct word_advice *advice = find_advice(parser, other_operands);
	struct clause *clause = clause_of(parser);
	struct expr_parser ahead = { .source = parser->source, .at = parser->at };

	*operand = NULL;
	if (advice->words) {
		refuse_with(parser, advice);
	} else if (expr_keyword(&ahead, "nsecs")) {
		*operand = parse_elapsed(parser);
	} else if (clause->is_in_predicate && !clause->guard && expr_peek(parser) == '@') {
		*operand = parse_timer_guard(parser);
	} else if (expr_keyword(parser, "func")) {
		clause->uses_func = true;
		*operand = expr_input(INPUT_PROBE);
	} else {
		return parse_kernel_operand(parser, operand);
	}
	return true;
}

struct oneliner_job *clause_add_job(struct expr_parser *parser, size_t start)
{
	const struct clause *clause = clause_of(parser);
	struct oneliner *oneliner = clause->oneliner;

	if (oneliner->jobs.count == ONELINER_MAX_JOBS)
		return expr_fail(parser, start,
				 "there can be at most %d statements over all probes",
				 ONELINER_MAX_JOBS);
	vec_push(&oneliner->jobs, { *clause->probe, .query.filter = expr_copy(clause->predicate) });
	vec_last(&oneliner->jobs)->probe.pattern = xstrdup(clause->probe->pattern);
	return vec_last(&oneliner->jobs);
}

/* Tells the last job what its statement has used. */
static bool finish_job(struct clause *clause, bool is_printing)
{
	struct oneliner_job *job = vec_last(&clause->oneliner->jobs);

	job->uses_func |= clause->uses_func;
	if ((clause->is_guarded || clause->uses_duration) && !job->reading.name)
		timer_use_copy(&job->reading, &clause->reading);
	clause->uses_duration = false;
	clause->is_printing = is_printing;
	return true;
}

static bool parse_statement(struct expr_parser *parser)
{
	struct clause *clause = clause_of(parser);
	char next = expr_peek(parser);
	size_t start = parser->at;

	if (clause->probe->kind >= PROBE_BEGIN)
		return parse_command(parser);
	if (expr_keyword(parser, "printf"))
		return parse_printf(parser, start) && finish_job(clause, true);
	if (clause->probe->kind != PROBE_PROFILE && expr_keyword(parser, "join"))
		return parse_join(parser, start) && finish_job(clause, true);
	if (expr_keyword(parser, "delete"))
		return parse_timer_deletion(parser, start);
	if (next != '@')
		return refuse_with(parser, find_advice(parser, other_statements));
	AUTO_FREE char *name = oneliner_parse_map_name(parser);

	if (timer_is_set_next(parser))
		return parse_timer_setting(parser, name, start);
	return parse_map_statement(parser, name, start) && finish_job(clause, false);
}

static void offer_inputs(struct expr_parser *parser, const struct oneliner_probe *probe)
{
	static const struct {
		const char *name;
		uint32_t inputs;
	} offers[] = {
		[PROBE_USDT] = { "a USDT probe", INPUTS_COMMON | INPUTS_ARGUMENTS },
		[PROBE_PROFILE] = { "a profile probe", INPUTS_COMMON },
		[PROBE_ENTRY] = { "a uprobe", INPUTS_COMMON | INPUTS_ARGUMENTS },
		[PROBE_RETURN] = { "a uretprobe",
				   INPUTS_COMMON | INPUTS_ARGUMENTS | INPUTS_AT_RETURN },
		[PROBE_TRACEPOINT] = { "this tracepoint", INPUTS_COMMON | INPUTS_ARGUMENTS },
		[PROBE_KERNEL_ENTRY] = { "a kprobe", INPUTS_COMMON | INPUTS_ARGUMENTS },
		[PROBE_KERNEL_RETURN] = { "a kretprobe", INPUTS_COMMON | INPUT_BIT(INPUT_RETVAL) },
		[PROBE_BEGIN] = { "BEGIN", 0 },
		[PROBE_END] = { "END", 0 },
		[PROBE_INTERVAL] = { "an interval", 0 },
	};

	parser->source_name = offers[probe->kind].name;
	parser->inputs = offers[probe->kind].inputs;
	if (probe->kind == PROBE_TRACEPOINT && strstr(probe->pattern, "sys_exit"))
		parser->inputs |= INPUT_BIT(INPUT_RETVAL);
}

static bool parse_predicate(struct expr_parser *parser)
{
	struct clause *clause = clause_of(parser);
	size_t start = parser->at;

	if (clause->probe->kind >= PROBE_BEGIN)
		return expr_fail(parser, start, "%s takes no predicate", parser->source_name);
	clause->is_in_predicate = true;
	if (!(clause->predicate = expr_parse(parser)) || !oneliner_expect(parser, "/"))
		return false;
	clause->is_in_predicate = false;
	if (clause->predicate->is_string)
		return expr_fail(parser, start, "this is a string; compare it with == or !=");
	return check_timer_guard(parser, start);
}

static bool parse_action(struct expr_parser *parser)
{
	if ((expr_accept(parser, "/") && !parse_predicate(parser)) || !oneliner_expect(parser, "{"))
		return false;
	do {
		if (!parse_statement(parser))
			return false;
	} while (expr_accept(parser, ";") && expr_peek(parser) != '}');
	return oneliner_expect(parser, "}");
}

static bool parse_action_at(struct expr_parser *parser, size_t start,
			    struct oneliner_kernel *kernel, struct oneliner *oneliner,
			    const struct oneliner_probe *probe)
{
	struct clause clause = { { parse_operand, parse_members },
				 .oneliner = oneliner,
				 .probe = probe };
	AUTO_FREE char *problem = NULL;

	if (kernel && probe_is_in_kernel(probe) &&
	    !(clause.kernel = kernel->dialect_at(kernel, probe, &problem)))
		return expr_fail(parser, start, "%s", problem);
	offer_inputs(parser, probe);
	parser->dialect = &clause.dialect;
	bool is_parsed = parse_action(parser);

	parser->dialect = NULL;
	expr_free(clause.predicate);
	timer_use_free(&clause.reading);
	return is_parsed;
}

static void probes_free(probe_vec *probes)
{
	vec_each(probes, probe)
		free(probe->pattern);
	vec_free(probes);
}

/* The action is parsed once for each probe before it, because each offers its own inputs. */
static bool parse_clause(struct expr_parser *parser, struct oneliner_kernel *kernel,
			 struct oneliner *oneliner)
{
	CLEANUP(probes_free) probe_vec probes = { 0 };
	size_t start = parser->at;

	do {
		if (probes.count == PROBES_MAX_COUNT)
			return expr_fail(parser, parser->at, "an action can have at most %d probes",
					 PROBES_MAX_COUNT);
		vec_extend(&probes, probes.count + 1);
		if (!parse_probe(parser, vec_last(&probes)))
			return false;
	} while (expr_accept(parser, ","));
	size_t action = parser->at;

	vec_each(&probes, probe) {
		parser->at = action;
		if (!parse_action_at(parser, start, kernel, oneliner, probe))
			return false;
	}
	return true;
}

/* The kernel's types come from BTF, so the headers that a program includes are not needed. */
static void skip_includes(struct expr_parser *parser)
{
	while (expr_accept(parser, "#include") || expr_accept(parser, "#if") ||
	       expr_accept(parser, "#else") || expr_accept(parser, "#endif") ||
	       expr_accept(parser, "#!"))
		parser->at += strcspn(parser->source + parser->at, "\n");
}

bool oneliner_parse(struct expr_parser *parser, struct oneliner_kernel *kernel,
		    struct oneliner *oneliner)
{
	skip_includes(parser);
	do {
		if (!parse_clause(parser, kernel, oneliner))
			return false;
	} while (expr_peek(parser));
	return link_timers(parser, oneliner) && link_commands(parser, oneliner);
}
