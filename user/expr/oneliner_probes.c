/* The probes of a one-liner, and the tracer command that is nearest to each. */
#include "base/parse.h"
#include "expr/oneliner_parts.h"

static const struct probe_type {
	const char *name, *abbreviation;
	enum probe_kind kind;
} types[] = {
	{ "usdt", "U", PROBE_USDT },
	{ "profile", "p", PROBE_PROFILE },
	{ "software", "s", PROBE_PROFILE },
	{ "hardware", "h", PROBE_PROFILE },
	{ "uprobe", "u", PROBE_ENTRY },
	{ "uretprobe", "ur", PROBE_RETURN },
	{ "tracepoint", "t", PROBE_TRACEPOINT },
	{ "rawtracepoint", "rt", PROBE_TRACEPOINT },
	{ "kprobe", "k", PROBE_KERNEL_ENTRY },
	{ "kretprobe", "kr", PROBE_KERNEL_RETURN },
	{ "kfunc", "f", PROBE_KERNEL_ENTRY },
	{ "kretfunc", "fr", PROBE_KERNEL_RETURN },
	{ "fentry", "fentry", PROBE_KERNEL_ENTRY },
	{ "fexit", "fexit", PROBE_KERNEL_RETURN },
	{ "BEGIN", "begin", PROBE_BEGIN },
	{ "END", "end", PROBE_END },
	{ "interval", "i", PROBE_INTERVAL },
};

/* The periods are those that bpftrace takes when it is given none. */
static const struct {
	const char *name, *alias;
	uint64_t period;
} events[] = {
	{ "cpu-clock", "cpu", 1000000 },
	{ "page-faults", "faults", 100 },
	{ "minor-faults", "minor-faults", 100 },
	{ "major-faults", "major-faults", 1 },
	{ "context-switches", "cs", 1000 },
	{ "cycles", "cpu-cycles", 1000000 },
	{ "instructions", "instructions", 1000000 },
	{ "cache-references", "cache-references", 1000000 },
	{ "cache-misses", "cache-misses", 1000000 },
	{ "branches", "branch-instructions", 100000 },
	{ "branch-misses", "branch-misses", 100000 },
};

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

static bool parse_rate(struct expr_parser *parser, size_t start, struct oneliner_probe *probe)
{
	const char *text = probe->pattern, *colon = strchr(text, ':');
	uint64_t number;

	if (colon && parse_unsigned(colon + 1, 1, NS_PER_S, &number) == 0) {
		AUTO_FREE char *duration =
			xasprintf("%s%.*s", colon + 1, (int)(colon - text), text);

		probe->period = NS_PER_S / number;
		if (after_prefix(text, "hz:") || parse_duration(duration, &probe->period) == 0)
			return probe->kind != PROBE_INTERVAL || probe->period >= NS_PER_MS ||
			       expr_fail(parser, start, "an interval is at least 1 ms");
	}
	return expr_fail(parser, start, "expected a rate, as in %s",
			 probe->kind == PROBE_INTERVAL ? "interval:s:1" : "profile:hz:99");
}

static bool parse_event(struct expr_parser *parser, size_t start, struct oneliner_probe *probe)
{
	const char *colon = strchrnul(probe->pattern, ':');
	AUTO_FREE char *name = xstrndup(probe->pattern, colon - probe->pattern);

	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		if (!streq(name, events[i].name) && !streq(name, events[i].alias))
			continue;
		probe->event = events[i].name;
		probe->period = events[i].period;
		return !*colon || !colon[1] ||
		       !parse_unsigned(colon + 1, 1, INT64_MAX, &probe->period) ||
		       expr_fail(parser, start, "expected a count, as in software:page-faults:100");
	}
	return expr_fail(parser, start, "the event %s is not supported; %s", name,
			 streq(name, "cpu-migrations") ?
				 "use `tracer tracepoint sched_migrate_task`" :
				 "`tracer profile --help` lists those of --event");
}

static bool refuse_probe(struct expr_parser *parser)
{
	const char *advice = "use usdt:, uprobe:, tracepoint:, kprobe:, profile: or software:";
	size_t start = parser->at;

	if (expr_keyword(parser, "iter") || expr_keyword(parser, "it"))
		advice = "`tracer dump` shows every thread";
	else if (expr_keyword(parser, "watchpoint") || expr_keyword(parser, "asyncwatchpoint"))
		advice =
			"tracer watches no memory; `tracer func` can probe the code that writes it";
	else if (expr_keyword(parser, "struct"))
		advice = "the kernel's types come from its BTF, so leave the definition out";
	parser->at = start;
	return oneliner_refuse(parser, advice);
}

bool parse_probe(struct expr_parser *parser, struct oneliner_probe *probe)
{
	const struct probe_type *type = types;

	while (type < types + ARRAY_SIZE(types) && !expr_keyword(parser, type->name) &&
	       !expr_keyword(parser, type->abbreviation))
		type++;
	if (type == types + ARRAY_SIZE(types))
		return refuse_probe(parser);
	*probe = (struct oneliner_probe){ type->kind, .type = type->name };
	if (type->kind == PROBE_BEGIN || type->kind == PROBE_END) {
		probe->pattern = xstrdup("");
		return true;
	}
	if (!oneliner_expect(parser, ":"))
		return false;
	size_t start = parser->at;

	probe->pattern = parse_location(parser);
	if (!*probe->pattern)
		return expr_fail(parser, start, "expected what to probe");
	if (streq(type->name, "profile"))
		probe->event = events[0].name;
	else if (type->kind == PROBE_PROFILE)
		return parse_event(parser, start, probe);
	return (type->kind != PROBE_PROFILE && type->kind != PROBE_INTERVAL) ||
	       parse_rate(parser, start, probe);
}

char *probe_nearest_command(const struct oneliner_probe *probe)
{
	const char *pattern = probe->pattern, *colon = strrchr(pattern, ':');
	const char *name = colon ? colon + 1 : pattern;
	const char *call = after_prefix(name, "sys_enter_") ?: after_prefix(name, "sys_exit_");
	const char *quote = strpbrk(pattern, "*?[") ? "'" : "";

	if (probe->kind == PROBE_TRACEPOINT && after_prefix(pattern, "raw_syscalls:"))
		return xstrdup("tracer syscalls");
	if (probe->kind == PROBE_TRACEPOINT && call)
		return xasprintf("tracer syscalls %s%.60s%s", quote, call, quote);
	if (probe->kind == PROBE_TRACEPOINT || probe->kind == PROBE_USDT)
		return xasprintf("tracer %s %s%.60s%s",
				 probe->kind == PROBE_USDT ? "usdt" : "tracepoint", quote, pattern,
				 quote);
	if (probe_is_in_kernel(probe))
		return xasprintf("tracer func %skernel:%.60s%s", quote, name, quote);
	if (probe->kind == PROBE_ENTRY || probe->kind == PROBE_RETURN)
		return xasprintf("tracer func %s%.60s%s", quote, pattern, quote);
	if (probe->event && probe->event != events[0].name)
		return xasprintf("tracer profile --event %s", probe->event);
	return xstrdup("tracer profile");
}
