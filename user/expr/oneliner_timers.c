/* Timing in one-liners: @timer[KEYS] = nsecs, and what reads that. See oneliner.h. */
#include "expr/oneliner_parts.h"

void timer_use_copy(struct timer_use *to, const struct timer_use *from)
{
	*to = (struct timer_use){ xstrdup(from->name), .at = from->at };
	vec_each(&from->match.keys, key)
		vec_push(&to->match.keys, { xstrdup(key->name), expr_copy(key->expr) });
}

void timer_use_free(struct timer_use *use)
{
	free(take(use->name));
	query_free(&use->match);
}

/* A timer without keys is one for all threads, so it gets a constant key. */
static bool parse_timer_keys(struct expr_parser *parser, struct query *match)
{
	if (!expr_accept(parser, "[")) {
		vec_push(&match->keys, { xstrdup("0"), expr_number(0) });
		return true;
	}
	do {
		size_t start = parser->at;
		struct expr *key = expr_parse(parser);

		if (!key)
			return false;
		vec_push(&match->keys, { expr_text_since(parser, start), key });
		if (key->inputs & (INPUT_BIT(INPUT_DURATION) | INPUTS_IN_LOADER))
			return expr_fail(parser, start,
					 "a timer's key cannot be a time or a probe's name");
	} while (expr_accept(parser, ","));
	return oneliner_expect(parser, "]");
}

bool timer_is_set_next(const struct expr_parser *parser)
{
	struct expr_parser ahead = { .source = parser->source, .at = parser->at };

	for (int depth = expr_accept(&ahead, "["); depth && expr_peek(&ahead); ahead.at++)
		depth += (ahead.source[ahead.at] == '[') - (ahead.source[ahead.at] == ']');
	return expr_accept(&ahead, "=") && expr_keyword(&ahead, "nsecs") &&
	       strchr(";}", expr_peek(&ahead));
}

bool parse_timer_setting(struct expr_parser *parser, const char *name, size_t start)
{
	const struct clause *clause = clause_of(parser);
	struct oneliner *oneliner = clause->oneliner;

	if (oneliner->timers.count == ONELINER_MAX_JOBS)
		return expr_fail(parser, start, "timers can be set at most %d times",
				 ONELINER_MAX_JOBS);
	if (clause->is_guarded)
		return expr_fail(
			parser, start,
			"a timer that is set only while another runs is not supported; set "
			"it in an action of its own");
	vec_push(&oneliner->timers, { *clause->probe, .set.name = xstrdup(name) });
	struct oneliner_timer *timer = vec_last(&oneliner->timers);

	timer->probe.pattern = xstrdup(clause->probe->pattern);
	timer->set.match.filter = expr_copy(clause->predicate);
	if (!parse_timer_keys(parser, &timer->set.match) || !oneliner_expect(parser, "="))
		return false;
	expr_peek(parser);
	timer->set.at = parser->at;
	return expr_keyword(parser, "nsecs");
}

static bool has_same_keys(const struct query *a, const struct query *b)
{
	bool is_same = a->keys.count == b->keys.count;

	for (size_t i = 0; is_same && i < a->keys.count; i++)
		is_same = streq(a->keys.items[i].name, b->keys.items[i].name);
	return is_same;
}

static bool parse_reading(struct expr_parser *parser)
{
	struct timer_use *known = &clause_of(parser)->reading;
	CLEANUP(timer_use_free) struct timer_use use = { .at = parser->at };

	use.name = oneliner_parse_map_name(parser);
	if (!parse_timer_keys(parser, &use.match))
		return false;
	if (!known->name)
		timer_use_copy(known, &use);
	return (streq(known->name, use.name) && has_same_keys(&known->match, &use.match)) ||
	       expr_fail(parser, use.at, "an action can read only one timer, with one set of keys");
}

struct expr *parse_elapsed(struct expr_parser *parser)
{
	struct clause *clause = clause_of(parser);
	size_t start = parser->at;

	if (expr_keyword(parser, "nsecs") && expr_accept(parser, "-") && expr_peek(parser) == '@') {
		clause->uses_duration = true;
		return parse_reading(parser) ? expr_input(INPUT_DURATION) : NULL;
	}
	AUTO_FREE char *command = probe_nearest_command(clause->probe);

	return expr_fail(parser, start,
			 "nsecs is supported only as @t[KEYS] = nsecs and nsecs - @t[KEYS]; "
			 "`%s --each` shows the time of each event",
			 command);
}

struct expr *parse_timer_guard(struct expr_parser *parser)
{
	struct expr *guard = parse_reading(parser) ? expr_number(1) : NULL;

	clause_of(parser)->guard = guard;
	return guard;
}

static bool depends_on_guard(const struct expr *condition, const struct expr *guard)
{
	if (condition == guard || condition->code != STEP_OPERATOR)
		return condition == guard;
	if (condition->detail == OPERATOR_BOTH)
		return depends_on_guard(condition->a, guard) ||
		       depends_on_guard(condition->b, guard);
	return (condition->detail == OPERATOR_UNEQUAL || condition->detail == OPERATOR_GREATER) &&
	       condition->a == guard && condition->b->code == STEP_NUMBER && !condition->b->number;
}

bool check_timer_guard(struct expr_parser *parser, size_t start)
{
	struct clause *clause = clause_of(parser);

	clause->is_guarded = clause->reading.name;
	return !clause->guard || depends_on_guard(clause->predicate, clause->guard) ||
	       expr_fail(parser, start,
			 "a predicate can only require that a timer is set, as in /@t[tid]/");
}

/* A span ends when it is read, so there is nothing left to do but to check the name. */
bool parse_timer_deletion(struct expr_parser *parser, size_t start)
{
	CLEANUP(query_free) struct query keys = { 0 };

	if (!oneliner_expect(parser, "(") || expr_peek(parser) != '@')
		return expr_fail(parser, parser->at, "expected a timer, as in delete(@t[tid])");
	AUTO_FREE char *name = oneliner_parse_map_name(parser);

	if (!clause_of(parser)->reading.name || !streq(clause_of(parser)->reading.name, name))
		return expr_fail(
			parser, start,
			"delete is supported only for the timer that this action has read");
	if (!parse_timer_keys(parser, &keys))
		return false;
	while (expr_accept(parser, ",")) {
		CLEANUP(expr_free_at) struct expr *key = expr_parse(parser);

		if (!key)
			return false;
	}
	return oneliner_expect(parser, ")");
}

static bool is_by_thread(const struct timer_use *use)
{
	return use->match.keys.count == 1 && streq(use->match.keys.items[0].name, "tid");
}

static bool is_return_of(const struct oneliner_probe *end, const struct oneliner_probe *start)
{
	return ((start->kind == PROBE_ENTRY && end->kind == PROBE_RETURN) ||
		(start->kind == PROBE_KERNEL_ENTRY && end->kind == PROBE_KERNEL_RETURN)) &&
	       streq(start->pattern, end->pattern);
}

static bool is_exit_of(const struct oneliner_probe *end, const struct oneliner_probe *start)
{
	const char *left = strstr(end->pattern, ":sys_exit"),
		   *entered = strstr(start->pattern, ":sys_enter");

	return left && entered && streq(left + strlen(":sys_exit"), entered + strlen(":sys_enter"));
}

/* Where a timer is set at several probes, a return goes with its own entry. */
static const struct oneliner_timer *find_setting(struct expr_parser *parser,
						 const struct oneliner *oneliner,
						 const struct oneliner_job *job)
{
	const struct oneliner_timer *found = NULL;
	size_t count = 0;

	vec_each(&oneliner->timers, timer) {
		if (!streq(timer->set.name, job->reading.name))
			continue;
		if (is_return_of(&job->probe, &timer->probe) ||
		    is_exit_of(&job->probe, &timer->probe))
			return timer;
		found = timer;
		count++;
	}
	if (count == 1)
		return found;
	return expr_fail(parser, job->reading.at,
			 count ? "%s is set at several probes; give each pair a timer of its own" :
				 "%s is never set to nsecs, and no other map can be read",
			 job->reading.name);
}

static bool link_timer(struct expr_parser *parser, const struct oneliner *oneliner,
		       struct oneliner_job *job)
{
	const struct oneliner_timer *timer = job->timer = find_setting(parser, oneliner, job);

	if (!timer)
		return false;
	enum probe_kind kind = job->probe.kind;

	job->times_calls = is_return_of(&job->probe, &timer->probe) && is_by_thread(&timer->set) &&
			   is_by_thread(&job->reading);
	return job->times_calls ||
	       (probe_is_in_kernel(&job->probe) && probe_is_in_kernel(&timer->probe)) ||
	       (kind == timer->probe.kind && (kind == PROBE_USDT || kind == PROBE_ENTRY)) ||
	       expr_fail(
		       parser, job->reading.at,
		       "timing from a %s to a %s in this way is not supported; time a call by tid, "
		       "or use two usdt probes, two uprobes or two probes in the kernel",
		       timer->probe.type, job->probe.type);
}

bool link_timers(struct expr_parser *parser, struct oneliner *oneliner)
{
	vec_each(&oneliner->jobs, job)
		if (job->reading.name && !link_timer(parser, oneliner, job))
			return false;
	vec_each(&oneliner->timers, timer) {
		AUTO_FREE char *command = probe_nearest_command(&timer->probe);
		bool is_read = false;

		vec_each(&oneliner->jobs, job)
			is_read |= job->timer == timer;
		if (!is_read)
			return expr_fail(
				parser, timer->set.at,
				"nothing reads this time as nsecs - %s[KEYS]; to time what "
				"starts here, use `%s%s`",
				timer->set.name, command,
				strstr(command, "tracer func") ||
						strstr(command, "tracer syscalls") ?
					"" :
					" --until PROBE");
	}
	return true;
}
