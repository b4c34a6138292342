/*
 * An option of a source. It is declared once, and serves both as a flag of the source's command and
 * as a key of its jobs in the agent: the option named "min-size" is `--min-size 64` on the command
 * line and `"min_size": 64` in a config. The help, the manual page and the shells' completion are
 * made from the same table.
 */
#pragma once

#include "base/vec.h"

/* Each says what the member that receives the value must be. */
enum option_type {
	OPTION_FLAG, /* bool */
	OPTION_CHOICE, /* an enum or an unsigned int: the index of the name that was given */
	OPTION_WORDS, /* string_vec: the flag can be repeated, and the key takes a list */
	/* The rest are uint64_t. */
	OPTION_NUMBER,
	OPTION_PERCENT,
	OPTION_BYTES,
	OPTION_DURATION, /* in nanoseconds */
};

enum option_place {
	OPTION_EVERYWHERE,
	OPTION_AS_OPERANDS, /* the command takes these words without a flag */
	OPTION_IN_JOBS_ONLY, /* for a command, its member stays zero */
};

struct source_option {
	const char *name; /* NULL ends a table */
	enum option_type type;
	size_t offset; /* of its member, in the source's structure of options */
	const char *value; /* what the help calls its value; NULL for a flag */
	const char *help; /* of required operands: the error to show when there are none */
	char letter;
	enum option_place place;
	uint64_t min, max, usual; /* of a uint64_t; it, or a flag, is `usual` unless it is given */
	const char *(*choice)(size_t index); /* the names of a choice; NULL past the last */
	const char *required_example; /* if it is set, at least one word must be given */
};

static inline void *source_option_member(const struct source_option *option, void *options)
{
	return (char *)options + option->offset;
}

#define each_source_option(table, option) \
	for (const struct source_option *option = (table); (option) && (option)->name; (option)++)
