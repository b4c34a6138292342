#include "cmd/options.h"

#include "base/log.h"
#include "base/parse.h"
#include "base/text.h"
#include "cmd/source_command.h"
#include "session/session.h"

#define RING_MAX_BYTES (1024 * MIB)

#define AT(member) .offset = offsetof(struct args, member)

void *option_member(struct args *args, const struct option_spec *spec)
{
	return (char *)(spec->groups == OPTIONS_OWN ? args->own : args) + spec->offset;
}

int option_refuse(const struct option_spec *spec, const char *value, const char *wanted)
{
	if (spec->letter)
		return log_error(-EINVAL, "-%c takes %s, not '%s'", spec->letter, wanted, value);
	return log_error(-EINVAL, "--%s takes %s, not '%s'", spec->name, wanted, value);
}

int options_set_target(struct args *args, enum target_kind kind)
{
	if (args->target.kind && (args->target.kind != kind || kind != TARGET_PIDS))
		return log_error(-EINVAL, "there are two targets; give only one of -p, --cgroup, "
					  "--container, -a and -- CMD");
	args->target.kind = kind;
	return 0;
}

static int take_pids(struct args *args, const struct option_spec *spec, const char *value)
{
	AUTO_FREE char *list = xstrdup(value);
	size_t count = 0;

	/* pgrep and pidof separate with white space. */
	for (char *rest = list, *word; (word = strsep(&rest, ", \n"));) {
		bool is_new = true;
		uint64_t pid;

		if (!*word)
			continue;
		if (parse_unsigned(word, 1, INT32_MAX, &pid))
			return option_refuse(
				spec, value,
				"pids such as 42 or 42,43 (to pick by name, use -a --comm NAME)");
		vec_each(&args->target.pids, known)
			is_new &= *known != pid;
		if (is_new)
			vec_push(&args->target.pids, pid);
		count++;
	}
	return count ? options_set_target(args, TARGET_PIDS) :
		       option_refuse(spec, value, "pids such as 42 or 42,43");
}

static int take_all(struct args *args, const struct option_spec *spec, const char *value)
{
	return options_set_target(args, TARGET_ALL);
}

static int take_group(struct args *args, const struct option_spec *spec, const char *value)
{
	const char **member = option_member(args, spec);

	*member = value;
	if (!*value)
		return option_refuse(spec, value, "a name");
	return options_set_target(args, member == &args->target.cgroup ? TARGET_CGROUP :
									 TARGET_CONTAINER);
}

int option_take_duration(struct args *args, const struct option_spec *spec, const char *value)
{
	uint64_t *ns = option_member(args, spec);

	return parse_duration(value, ns) || *ns < NS_PER_MS ?
		       option_refuse(spec, value,
				     "a duration from 1ms on, such as 500ms, 10s or 2m") :
		       0;
}

static int take_count(struct args *args, const struct option_spec *spec, const char *value)
{
	return parse_unsigned(value, 1, INT64_MAX, option_member(args, spec)) ?
		       option_refuse(spec, value, "a whole number above zero") :
		       0;
}

static int take_stack_size(struct args *args, const struct option_spec *spec, const char *value)
{
	uint64_t *bytes = &args->stack_max_bytes;

	if (parse_size(value, bytes) || *bytes < KIB || *bytes > STACK_LIMIT_BYTES)
		return option_refuse(spec, value, "a size from 1K to 16M");
	*bytes &= ~7ULL;
	return 0;
}

static int take_buffer_size(struct args *args, const struct option_spec *spec, const char *value)
{
	uint64_t *bytes = &args->ring_bytes;

	return parse_size(value, bytes) || *bytes < 4 * KIB || *bytes > RING_MAX_BYTES ?
		       option_refuse(spec, value, "a size from 4K to 1024M") :
		       0;
}

static int take_size(struct args *args, const struct option_spec *spec, const char *value)
{
	return parse_size(value, option_member(args, spec)) ?
		       option_refuse(spec, value, "a size such as 64 or 1K") :
		       0;
}

int option_take_word(struct args *args, const struct option_spec *spec, const char *value)
{
	word_vec *words = option_member(args, spec);

	vec_push(words, value);
	return 0;
}

static int take_file(struct args *args, const struct option_spec *spec, const char *value)
{
	vec_push(&args->files, { value, output_format_of_path(value) });
	return vec_last(&args->files)->format ? 0 : -EINVAL;
}

static int take_format(struct args *args, const struct option_spec *spec, const char *value)
{
	args->format = output_format_named(value);
	return args->format ? 0 : -EINVAL;
}

static int take_verbose(struct args *args, const struct option_spec *spec, const char *value)
{
	log_set_verbose(true);
	return 0;
}

/* clang-format off */
static const struct option_spec shared_options[] = {
	{ "pid", 'p', "PID[,PID]", OPTIONS_TARGET, "these processes and all their threads", .apply = take_pids },
	{ "follow", 'f', NULL, OPTIONS_TARGET, "with -p, their descendants too", AT(target.follows_children) },
	{ "cgroup", 0, "PATH", OPTIONS_TARGET, "that cgroup and those below it", take_group, AT(target.cgroup) },
	{ "container", 0, "ID", OPTIONS_TARGET, "a container, by a prefix of its id", take_group, AT(target.container) },
	{ "all", 'a', NULL, OPTIONS_TARGET, "every process in this PID namespace", .apply = take_all },
	{ "comm", 0, "GLOB", OPTIONS_TARGET, "only processes with such a name", AT(target.comm_glob) },

	{ "unsafe-kernel", 0, NULL, OPTIONS_CLOCK, "sample on a kernel that may deadlock", AT(allows_unsafe_kernel) },
	{ "program", 'e', "PROGRAM", OPTIONS_PROGRAM, "run a bpftrace one-liner instead", AT(program) },

	{ "usdt", 0, NULL, OPTIONS_LIST, "show only USDT probes", AT(lists_probes) },
	{ "funcs", 0, NULL, OPTIONS_LIST, "show only functions", AT(lists_functions) },
	{ "regex", 0, NULL, OPTIONS_LIST, "patterns are regular expressions", AT(uses_regex) },
	{ "exclude", 0, "PATTERN", OPTIONS_LIST, "leave these functions out", option_take_word, AT(exclusions) },
	{ "min-size", 0, "BYTES", OPTIONS_LIST, "leave smaller functions out", take_size, AT(min_size) },

	{ "hist", 0, "EXPR", OPTIONS_VALUE, "the value to summarise, as in --hist arg0", AT(hist) },

	{ "by", 0, "EXPR[,EXPR]", OPTIONS_QUERY, "group rows, as in --by tid", option_take_word, AT(by) },
	{ "where", 0, "EXPR", OPTIONS_QUERY, "keep only matching events", option_take_word, AT(where) },
	{ "stack", 0, NULL, OPTIONS_QUERY, "group by stack too", AT(has_stack) },
	{ "each", 0, NULL, OPTIONS_QUERY, "print every event as it happens", AT(lists_events) },

	{ "duration", 'd', "TIME", OPTIONS_RUN, "stop after 500ms, 10s, 2m, ...", option_take_duration, AT(duration_ns) },
	{ "interval", 'i', "TIME", OPTIONS_RUN, "report each interval's own figures", option_take_duration, AT(interval_ns) },
	{ "user", 0, "NAME", OPTIONS_RUN, "run CMD as this user (sudo's caller)", AT(target.user) },
	{ "no-jit-env", 0, NULL, OPTIONS_RUN, "do not ask CMD's runtime for JIT names", AT(target.keeps_environment) },
	{ "stack-size", 0, "BYTES", OPTIONS_RUN | OPTIONS_CLOCK, "stack to copy at most (256K; dump 1M; crash 9M)", .apply = take_stack_size },
	{ "buffer-size", 0, "BYTES", OPTIONS_RUN | OPTIONS_CLOCK, "the ring buffer (8M, or 1M a CPU)", .apply = take_buffer_size },

	{ "debug-dir", 0, "DIR", OPTIONS_SYMBOLS, "look for debug files here too", option_take_word, AT(target.debug_dirs) },

	{ "output", 'o', "FILE", OPTIONS_OUTPUT, "write a .html, .svg, .json, .tracer, .pprof, ...", .apply = take_file },
	{ "format", 0, "NAME", OPTIONS_OUTPUT, "the format on standard output (text)", take_format, .choice = output_format_name },
	{ "native", 0, NULL, OPTIONS_OUTPUT, "show interpreters' own frames too", AT(shows_plumbing) },
	{ "no-source", 0, NULL, OPTIONS_OUTPUT, "leave the text of source lines out of a page", AT(omits_source) },
	{ "rows", 0, "N", OPTIONS_OUTPUT, "show up to N rows in text and pictures", take_count, AT(max_rows) },

	{ "verbose", 'v', NULL, OPTIONS_GENERAL, "explain each decision", .apply = take_verbose },
	{ "help", 'h', NULL, OPTIONS_GENERAL, "show this", AT(wants_help) },
	{ "version", 0, NULL, OPTIONS_GENERAL, "show the version", AT(wants_version) },
	{ 0 },
};
/* clang-format on */

void options_gather(struct args *args)
{
	const struct command *command = &args->command;
	const struct option_spec *spec;

	for (spec = command->own_options; spec && spec->name; spec++)
		vec_push(&args->options, *spec);
	for (spec = shared_options; spec->groups == OPTIONS_TARGET; spec++)
		if (spec->groups & command->option_groups)
			vec_push(&args->options, *spec);
	each_source_option(command->source ? command->source->options : NULL, option)
		if (option->place == OPTION_EVERYWHERE)
			vec_push(&args->options, source_command_flag(option));
	for (; spec->name; spec++)
		if (spec->groups & command->option_groups)
			vec_push(&args->options, *spec);
}

const char *options_find_anywhere(const char *name, char letter)
{
	struct args other = { 0 };
	const char *found = NULL;

	for (size_t i = 0; command_at(i, &other.command); i++)
		options_gather(&other);
	vec_each(&other.options, spec)
		if (name ? streq(spec->name, name) : spec->letter == letter)
			found = spec->name;
	vec_free(&other.options);
	return found;
}
