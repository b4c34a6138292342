/* Parses the command line. Options are never abbreviated, or a new one could break a script. */
#include "cmd/args.h"

#include "base/log.h"
#include "base/text.h"
#include "cmd/options.h"
#include "sym/source_files.h"

static int apply(struct args *args, const struct option_spec *spec, const char *value)
{
	void *member = option_member(args, spec);

	if (spec->value && !value)
		return log_error(-EINVAL, "--%s needs a value: --%s %s", spec->name, spec->name,
				 spec->value);
	if (!spec->value && value)
		return log_error(-EINVAL, "--%s takes no value; leave out '=%s'", spec->name,
				 value);
	if (spec->apply)
		return spec->apply(args, spec, value);
	if (spec->value)
		*(const char **)member = value;
	else
		*(bool *)member = true;
	return 0;
}

static int refuse_option(const struct args *args, const char *typed, const char *name)
{
	struct suggestion suggestion = { .typed = name };

	vec_each(&args->options, spec) {
		suggestion_offer(&suggestion, spec->name);
		if (!suggestion.best && strlen(name) > 2 && after_prefix(spec->name, name))
			suggestion = (struct suggestion){ name, spec->name, SIZE_MAX };
	}
	if (suggestion.best)
		return log_error(-EINVAL, "unknown option %s; did you mean --%s?", typed,
				 suggestion.best);
	return log_error(-EINVAL, "unknown option %s; see tracer %s --help", typed,
			 args->command.name);
}

static int refuse_foreign_option(const struct args *args, const char *name)
{
	return log_error(-EINVAL, "--%s is not an option of %s; see tracer %s --help", name,
			 args->command.name, args->command.name);
}

static const char *next_value(char ***words)
{
	return (*words)[1] && !streq((*words)[1], "--") ? *++*words : NULL;
}

static int parse_long(struct args *args, char ***words)
{
	const char *word = **words, *equals = strchr(word, '=');
	AUTO_FREE char *typed = xstrndup(word, strcspn(word, "="));

	vec_each(&args->options, spec) {
		if (!streq(spec->name, typed + 2))
			continue;
		if (equals)
			return apply(args, spec, equals + 1);
		return apply(args, spec, spec->value ? next_value(words) : NULL);
	}
	if (options_find_anywhere(typed + 2, 0))
		return refuse_foreign_option(args, typed + 2);
	return refuse_option(args, typed, typed + 2);
}

static int parse_short(struct args *args, char ***words)
{
	const char *word = **words;

	/* A long option with one dash. */
	if (options_find_anywhere(word + 1, 0))
		return refuse_option(args, word, word + 1);
	for (const char *letter = word + 1; *letter; letter++) {
		const struct option_spec *spec = NULL;

		vec_each(&args->options, each)
			spec = each->letter == *letter ? each : spec;
		if (!spec && options_find_anywhere(NULL, *letter))
			return refuse_foreign_option(args, options_find_anywhere(NULL, *letter));
		if (!spec)
			return refuse_option(args, word, word + 1);
		if (spec->value)
			return apply(args, spec, letter[1] ? letter + 1 : next_value(words));
		int error = apply(args, spec, NULL);

		if (error)
			return error;
	}
	return 0;
}

static int parse_rest(struct args *args, char **words)
{
	if (!(args->command.option_groups & (OPTIONS_RUN | OPTIONS_LIST))) {
		for (; *words; words++)
			vec_push(&args->operands, *words);
		return 0;
	}
	if (!*words)
		return log_error(-EINVAL, "no command follows --; write, for example, -- ls -l");
	args->target.argv = words;
	args->target.follows_children = true;
	return options_set_target(args, TARGET_COMMAND);
}

static int parse_command(const char *word, struct args *args)
{
	struct suggestion suggestion = { .typed = word };

	for (size_t i = 0; command_at(i, &args->command); i++) {
		if (streq(args->command.name, word))
			return 0;
		suggestion_offer(&suggestion, args->command.name);
	}
	if (suggestion.best)
		return log_error(-EINVAL, "unknown command %s; did you mean %s?", word,
				 suggestion.best);
	return log_error(-EINVAL,
			 "unknown command %s; to profile a program, write tracer -- %s; for a "
			 "process, tracer -p PID",
			 word, word);
}

int args_parse(int argc, char **argv, struct args *args)
{
	char **words = argv + (argc > 0);
	int error = 0;

	*args = (struct args){ 0 };
	command_at(0, &args->command);
	if (*words && streq(*words, "help")) {
		args->wants_help = true;
		words++;
	}
	if (*words && **words != '-') {
		error = parse_command(*words++, args);
		args->names_command = true;
	}
	args->own = xcalloc(1, args->command.own_bytes + 1);
	if (args->command.source)
		args->setup = source_setup_new(args->command.source, false);
	options_gather(args);
	for (; !error && *words; words++) {
		if (streq(*words, "--"))
			return parse_rest(args, words + 1);
		if (after_prefix(*words, "--"))
			error = parse_long(args, &words);
		else if (**words == '-' && (*words)[1])
			error = parse_short(args, &words);
		else
			vec_push(&args->operands, *words);
	}
	return error;
}

void args_free(struct args *args)
{
	source_files_free(args->source_files);
	vec_each(&args->options, spec)
		if (spec->apply == option_take_word)
			vec_free((word_vec *)option_member(args, spec));
	free(args->own);
	source_setup_free(args->setup);
	vec_free(&args->options);
	vec_free(&args->operands);
	vec_free(&args->files);
	target_free(&args->target);
}

int args_need_target(const struct args *args)
{
	const struct target *target = &args->target;

	if (!target->kind)
		return log_error(-EINVAL, "no target; give -p PID, -- CMD, --cgroup PATH, "
					  "--container ID or -a (see tracer --help)");
	if (target->user && target->kind != TARGET_COMMAND)
		return log_error(
			-EINVAL,
			"--user says who runs a command; use it with -- CMD, or leave it out");
	return 0;
}

int args_need_no_operands(const struct args *args)
{
	if (!args->operands.count)
		return 0;
	return log_error(-EINVAL,
			 "unexpected argument %s; a tracer command comes first, pids are joined by "
			 "commas, and a program to run follows --",
			 args->operands.items[0]);
}
