/* The table of options, which both the parser and the help read. */
#pragma once

#include "cmd/args.h"

struct option_spec {
	const char *name;
	char letter;
	const char *value; /* what the help calls its value; NULL for a flag */
	uint32_t groups;
	const char *help;
	/* Either apply() takes it, and tells the user of errors, or it goes in the member at
	 * offset. */
	int (*apply)(struct args *args, const struct option_spec *spec, const char *value);
	size_t offset;
};

/* The last has no name. */
extern const struct option_spec option_specs[];

/* Tells the user if another target was chosen already. */
int options_set_target(struct args *args, enum target_kind kind);

/* is_overview adds the list of commands. */
void help_write(const struct command *command, bool is_overview, FILE *out);
