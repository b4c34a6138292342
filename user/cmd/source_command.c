#include "cmd/source_command.h"

#include "base/log.h"
#include "base/parse.h"
#include "base/text.h"
#include "cmd/run.h"

static int take_choice(const struct option_spec *spec, const char *value, unsigned int *index)
{
	struct suggestion suggestion = { .typed = value };
	AUTO_FREE char *names = xstrdup("");

	for (unsigned int i = 0; spec->choice(i); i++) {
		AUTO_FREE char *before = names;
		const char *separator = spec->choice(i + 1) ? ", " : " or ";

		names = xasprintf("%s%s%s", before, i ? separator : "", spec->choice(i));
		suggestion_offer(&suggestion, spec->choice(i));
		if (streq(value, spec->choice(i))) {
			*index = i;
			return 0;
		}
	}
	if (suggestion.best)
		return log_error(-EINVAL, "--%s has no value '%s'; did you mean %s?", spec->name,
				 value, suggestion.best);
	return option_refuse(spec, value, names);
}

static int parse_amount(enum option_type type, const char *text, uint64_t *amount)
{
	AUTO_FREE char *number =
		xstrndup(text, strlen(text) - (type == OPTION_PERCENT && has_suffix(text, "%")));

	if (type == OPTION_BYTES)
		return parse_size(text, amount);
	if (type == OPTION_DURATION)
		return parse_duration(text, amount);
	return parse_unsigned(number, 0, UINT64_MAX, amount);
}

static char *describe_amount(const struct source_option *option)
{
	if (option->type == OPTION_BYTES)
		return xstrdup("a size such as 64 or 1K");
	if (option->type == OPTION_DURATION)
		return xasprintf("a duration from %s to %s", format_duration(option->min).text,
				 format_duration(option->max).text);
	if (option->max >= INT64_MAX)
		return xasprintf("a whole number from %lu on", option->min);
	return xasprintf("a whole %s from %lu to %lu",
			 option->type == OPTION_PERCENT ? "percentage" : "number", option->min,
			 option->max);
}

static int take_amount(const struct option_spec *spec, const char *value, uint64_t *amount)
{
	const struct source_option *option = spec->declared;

	if (!parse_amount(option->type, value, amount) && *amount >= option->min &&
	    *amount <= option->max)
		return 0;
	AUTO_FREE char *wanted = describe_amount(option);

	return option_refuse(spec, value, wanted);
}

static int take_declared(struct args *args, const struct option_spec *spec, const char *value)
{
	void *member = source_option_member(spec->declared, args->setup->options);

	args->given_source_option = spec->name;
	switch (spec->declared->type) {
	case OPTION_FLAG:
		*(bool *)member = true;
		return 0;
	case OPTION_WORDS:
		vec_push((string_vec *)member, xstrdup(value));
		return 0;
	case OPTION_CHOICE:
		return take_choice(spec, value, member);
	default:
		return take_amount(spec, value, member);
	}
}

struct option_spec source_command_flag(const struct source_option *option)
{
	return (struct option_spec){ .name = option->name,
				     .letter = option->letter,
				     .value = option->value,
				     .groups = OPTIONS_SOURCE,
				     .help = option->help,
				     .apply = take_declared,
				     .choice = option->choice,
				     .declared = option };
}

static int take_operands(const struct args *args)
{
	each_source_option(args->setup->type->options, option) {
		string_vec *words = source_option_member(option, args->setup->options);

		if (option->place != OPTION_AS_OPERANDS)
			continue;
		if (option->required_example && !args->operands.count)
			return log_error(-EINVAL, "%s", option->help);
		vec_each(&args->operands, operand)
			vec_push(words, xstrdup(*operand));
		return 0;
	}
	return args_need_no_operands(args);
}

static int parse_expression(struct source_setup *setup, const char *flag, const char *text,
			    bool (*parse)(struct query *query, struct expr_parser *parser))
{
	struct expr_parser parser = source_setup_parser(setup, text);

	if (parse(&setup->query, &parser))
		return 0;
	run_show_mistake(flag, &parser);
	return -EINVAL;
}

int source_command_prepare(struct args *args)
{
	struct source_setup *setup = args->setup;
	int error = take_operands(args) ?: source_setup_prepare(setup);

	if (args->hist)
		error = error ?: parse_expression(setup, "--hist", args->hist, query_parse_value);
	vec_each(&args->by, text)
		error = error ?: parse_expression(setup, "--by", *text, query_parse_keys);
	vec_each(&args->where, text)
		error = error ?: parse_expression(setup, "--where", *text, query_parse_filter);
	if (error)
		return error;
	setup->query.has_stack = args->has_stack;
	setup->query.lists_events = streams_want_events(args);
	setup->prints_events = args->lists_events;
	source_setup_complete(setup);
	args->stack_max_bytes = args->stack_max_bytes ?: setup->type->usual_stack_bytes;
	return 0;
}

/* Without a delay the run ends as soon as it has begun, for the look is taken at the end. */
static int plan_single_look(struct args *args)
{
	const char *name = args->command.name;

	if (args->interval_ns || streams_want_events(args))
		return log_error(-EINVAL,
				 "%s looks once, and has no intervals or events; to follow threads "
				 "over time, use tracer --mode wall",
				 name);
	if (args->target.kind == TARGET_COMMAND && !args->duration_ns)
		return log_error(-EINVAL,
				 "say when to look at the command, as in tracer %s -d 10s -- CMD",
				 name);
	args->ends_at_once = !args->duration_ns;
	return 0;
}

static int run(struct args *args)
{
	if (args->program)
		return oneliner_run(args);
	if ((args->setup->type->looks_once && plan_single_look(args)) ||
	    source_command_prepare(args))
		return EXIT_USAGE;
	return run_job(args, &args->setup->request);
}

struct command source_command(const struct source_type *type)
{
	struct command command = {
		.name = type->name,
		.operands = type->operands,
		.summary = type->summary,
		.examples = type->examples,
		.option_groups = OPTIONS_TARGET | OPTIONS_QUERY | OPTIONS_RUN | OPTIONS_OUTPUT |
				 OPTIONS_SYMBOLS | OPTIONS_GENERAL,
		.source = type,
		.run = run,
	};

	/* `tracer -e PROGRAM` names no command, so -e belongs to the default one. */
	if (type == source_types[0])
		command.option_groups |= OPTIONS_PROGRAM;
	if (type->value == VALUE_CHOSEN)
		command.option_groups |= OPTIONS_VALUE;
	if (type->reads_stacks_in_interrupts)
		command.option_groups |= OPTIONS_CLOCK;
	if (type->looks_once) {
		command.refused_options[0] = "interval";
		command.refused_options[1] = "each";
	}
	return command;
}
