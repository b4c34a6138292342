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
	/* For the help, if its value is one of some names. It returns NULL past the last. */
	const char *(*choice)(size_t index);
	const struct source_option *declared; /* of an option of a source */
};

/* Fills args->options for args->command. */
void options_gather(struct args *args);
/* Whether any command has an option of this name or letter. Gives its name, or NULL. */
const char *options_find_anywhere(const char *name, char letter);

void *option_member(struct args *args, const struct option_spec *spec);
/* Tells the user what the option takes. */
int option_refuse(const struct option_spec *spec, const char *value, const char *wanted);
/* For apply(): they add to a word_vec, and set a uint64_t. */
int option_take_word(struct args *args, const struct option_spec *spec, const char *value);
int option_take_duration(struct args *args, const struct option_spec *spec, const char *value);

/* Tells the user if another target was chosen already. */
int options_set_target(struct args *args, enum target_kind kind);

/* is_overview adds the list of commands. */
void help_write(const struct args *args, bool is_overview, FILE *out);
