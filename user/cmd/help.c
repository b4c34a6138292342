/* tools/from_help.py reads this layout, to make the manual page and the shells' completion. */
#include <fnmatch.h>

#include "cmd/options.h"

#define HELP_COLUMNS 80
#define SPELLING_COLUMNS 30

static bool is_shown(const struct command *command, const struct option_spec *spec)
{
	for (size_t i = 0; i < ARRAY_SIZE(command->refused_options); i++)
		if (streq(command->refused_options[i] ?: "", spec->name))
			return false;
	return true;
}

static void write_option(const char *spelling, const char *help, FILE *out)
{
	fprintf(out, "  %-*s  %s\n", SPELLING_COLUMNS - 2, spelling, help);
}

static void write_choices(const struct command *command, const struct option_spec *spec, FILE *out)
{
	const char *glob = streq(spec->name, "format") ? command->format_glob : NULL;
	size_t used = fprintf(out, "  %*sone of:", SPELLING_COLUMNS, "");
	word_vec names = { 0 };

	for (size_t i = 0; spec->choice(i); i++)
		if (!glob || fnmatch(glob, spec->choice(i), FNM_EXTMATCH) == 0)
			vec_push(&names, spec->choice(i));
	vec_each(&names, name) {
		if (used + strlen(*name) + 2 > HELP_COLUMNS)
			used = fprintf(out, "\n %*s", SPELLING_COLUMNS, "") - 1;
		used += fprintf(out, " %s%s", *name, name == vec_last(&names) ? "\n" : ",");
	}
	vec_free(&names);
}

static void write_options(const struct args *args, FILE *out)
{
	const struct command *command = &args->command;
	uint32_t group = 0;

	vec_each(&args->options, spec) {
		char spelling[64];

		if (!is_shown(command, spec))
			continue;
		if (group == OPTIONS_TARGET && spec->groups != group &&
		    (command->option_groups & OPTIONS_RUN))
			write_option("-- CMD ARGS...", "start CMD, and follow its descendants",
				     out);
		if (!(spec->groups & group))
			fputs(spec->groups == OPTIONS_TARGET ? "\nTARGET is one of:\n" : "\n", out);
		group = spec->groups;
		snprintf(spelling, sizeof(spelling), "%s%s%s--%s %s", spec->letter ? "-" : "  ",
			 (char[]){ spec->letter, '\0' }, spec->letter ? ", " : "  ", spec->name,
			 spec->value ?: "");
		write_option(spelling, spec->help, out);
		if (spec->choice)
			write_choices(command, spec, out);
	}
}

void help_write(const struct args *args, bool is_overview, FILE *out)
{
	const struct command *command = &args->command;
	struct command each;

	fprintf(out, is_overview ? "Usage: tracer [%s] %s\n" : "Usage: tracer %s %s\n",
		command->name, command->operands);
	if (is_overview) {
		fputs("       tracer COMMAND --help\n\nCommands:\n", out);
		for (size_t i = 0; command_at(i, &each); i++)
			fprintf(out, "  %-12s%s\n", each.name, each.summary);
	} else {
		fprintf(out, "%s\n", command->summary);
	}
	write_options(args, out);
	fprintf(out, "\nExamples:\n%s", command->examples);
}
