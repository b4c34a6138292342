#include "cmd/options.h"

static void write_options(const struct command *command, FILE *out)
{
	uint32_t group = 0;

	each_option(command, spec) {
		char spelling[64];

		if (!(spec->groups & command->option_groups))
			continue;
		if (group == OPTIONS_TARGET && spec->groups != group &&
		    (command->option_groups & OPTIONS_RUN))
			fprintf(out, "  %-30s%s\n", "-- CMD ARGS...",
				"start CMD, and follow its descendants");
		if (!(spec->groups & group))
			fputs(spec->groups == OPTIONS_TARGET ? "\nTARGET is one of:\n" : "\n", out);
		group = spec->groups;
		snprintf(spelling, sizeof(spelling), "%s%s%s--%s %s", spec->letter ? "-" : "  ",
			 (char[]){ spec->letter, '\0' }, spec->letter ? ", " : "  ", spec->name,
			 spec->value ?: "");
		fprintf(out, "  %-30s%s\n", spelling, spec->help);
	}
}

void help_write(const struct command *command, bool is_overview, FILE *out)
{
	fprintf(out, is_overview ? "Usage: tracer [%s] %s\n" : "Usage: tracer %s %s\n",
		command->name, command->operands);
	if (is_overview) {
		fputs("       tracer COMMAND --help\n\nCommands:\n", out);
		for (const struct command *const *each = commands; *each; each++)
			fprintf(out, "  %-10s%s\n", (*each)->name, (*each)->summary);
	} else {
		fprintf(out, "%s\n", command->summary);
	}
	write_options(command, out);
	fprintf(out, "\nExamples:\n%s", command->examples);
}
