/* The command line. */
#pragma once

#include "format/format.h"
#include "proc/target.h"
#include "source/type.h"

#define EXIT_USAGE 2

/* Which options a command takes. */
enum option_group {
	OPTIONS_TARGET = 1 << 0,
	OPTIONS_RUN = 1 << 1,
	OPTIONS_QUERY = 1 << 2,
	OPTIONS_PROGRAM = 1 << 3,
	OPTIONS_OUTPUT = 1 << 4,
	OPTIONS_GENERAL = 1 << 5,
	OPTIONS_VALUE = 1 << 6,
	OPTIONS_LIST = 1 << 7,
	OPTIONS_SYMBOLS = 1 << 8,
	OPTIONS_CLOCK = 1 << 9,
	OPTIONS_OWN = 1 << 10, /* those in the table of the command itself */
	OPTIONS_SOURCE = 1 << 11, /* those in the table of its source */
};

struct destination {
	const char *path;
	const struct output_format *format;
};

struct args;

struct command {
	const char *name;
	const char *operands; /* for the usage line */
	const char *summary;
	const char *examples;
	uint32_t option_groups;
	const struct option_spec *own_options; /* may be NULL; the last has no name */
	size_t own_bytes;
	const struct source_type *source; /* whose options it takes too; may be NULL */
	/* Options of its groups that run() refuses with advice, and that the help leaves out. */
	const char *refused_options[4];
	const char *format_glob; /* on the formats that its help offers; NULL for all */
	int (*run)(struct args *args); /* returns the exit status */
};

struct args {
	struct command command;
	VEC(struct option_spec) options; /* all that it takes, in the order of its help */
	bool names_command;
	word_vec operands;
	struct target target;

	uint64_t duration_ns, interval_ns;
	uint64_t stack_max_bytes, ring_bytes; /* 0 unless given */
	bool allows_unsafe_kernel;
	bool ends_at_once;

	struct source_setup *setup; /* NULL unless the command has a source */
	const char *given_source_option; /* the name of the last one, or NULL */

	const char *program; /* of -e */

	/* Of `list`. */
	word_vec exclusions;
	uint64_t min_size;
	bool uses_regex, lists_probes, lists_functions;

	word_vec by, where;
	const char *hist;
	bool has_stack, lists_events;

	VEC(struct destination) files;
	const struct output_format *format; /* NULL unless given */
	uint64_t max_rows;
	bool shows_plumbing, omits_source;
	struct source_files *source_files; /* NULL unless a page is to show source text */

	bool wants_help, wants_version;
	void *own; /* where the command's own options go; zeroed at first */
};

extern const struct command command_top, command_list, command_agent, command_report,
	command_doctor;

/* Goes through all commands, of which the first is the default. False past the last. */
bool command_at(size_t index, struct command *command);

/* Errors are told to the user. */
int args_parse(int argc, char **argv, struct args *args);
void args_free(struct args *args);

/* Both return -EINVAL, and tell the user, if that is not so. */
int args_need_target(const struct args *args);
int args_need_no_operands(const struct args *args);

/* What the default command does when it is given -e. Returns an exit status. */
int oneliner_run(struct args *args);
