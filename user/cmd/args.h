/* The command line. */
#pragma once

#include "format/format.h"
#include "proc/target.h"
#include "source/func/source.h"
#include "source/profile/source.h"

#define EXIT_USAGE 2

/* Which options a command takes. */
enum option_group {
	OPTIONS_TARGET = 1 << 0,
	OPTIONS_RUN = 1 << 1,
	OPTIONS_QUERY = 1 << 2,
	OPTIONS_SAMPLING = 1 << 3,
	OPTIONS_OUTPUT = 1 << 4,
	OPTIONS_GENERAL = 1 << 5,
	OPTIONS_VALUE = 1 << 6,
	OPTIONS_FUNCTIONS = 1 << 7,
	OPTIONS_CALLS = 1 << 8,
	OPTIONS_LIST = 1 << 9,
	OPTIONS_SYMBOLS = 1 << 10,
	OPTIONS_CLOCK = 1 << 11,
	OPTIONS_UPROBES = 1 << 12,
	OPTIONS_OWN = 1 << 13, /* those in the table of the command itself */
};

struct destination {
	const char *path;
	const struct output_format *format;
};

struct args {
	const struct command *command;
	bool names_command;
	word_vec operands;
	struct target target;

	uint64_t duration_ns, interval_ns;
	uint64_t stack_max_bytes, ring_bytes; /* 0 unless given */
	bool allows_unsafe_kernel, is_forced;
	struct profile_options profile;

	const char *program; /* of -e */

	struct func_options func;
	word_vec exclusions;
	uint64_t min_size;
	bool uses_regex, lists_probes, lists_functions;

	word_vec by, where;
	const char *hist;
	bool has_stack, lists_events;

	VEC(struct destination) files;
	const struct output_format *format; /* NULL unless given */
	uint64_t max_rows;
	bool shows_plumbing;

	bool wants_help, wants_version;
	void *own; /* where the command's own options go; zeroed at first */
};

struct command {
	const char *name;
	const char *operands; /* for the usage line */
	const char *summary;
	const char *examples;
	uint32_t option_groups;
	const struct option_spec *own_options; /* may be NULL; the last has no name */
	size_t own_bytes;
	/* Options of its groups that run() refuses with advice, and that the help leaves out. */
	const char *refused_options[4];
	int (*run)(struct args *args); /* returns the exit status */
};

/* The first is the default, and NULL ends them. */
extern const struct command *const commands[];
extern const struct command command_profile, command_top, command_list, command_usdt, command_func,
	command_syscalls, command_locks, command_dump, command_crash, command_agent, command_report,
	command_doctor;

/* Errors are told to the user. */
int args_parse(int argc, char **argv, struct args *args);
void args_free(struct args *args);

/* Both tell the user when it is otherwise. */
int args_need_target(const struct args *args);
int args_need_no_operands(const struct args *args);

/* The operands, with --regex, --exclude and --min-size. Errors are told to the user. */
int args_function_filter(const struct args *args, struct function_filter *filter);

/* What `profile` does when it is given -e. */
int oneliner_run(struct args *args);
/* What it runs otherwise. The caller frees the query. Returns an exit status. */
int profile_prepare(struct args *args, struct query *query, struct job_request *request);
