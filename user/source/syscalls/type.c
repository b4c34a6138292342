#include "source/syscalls/source.h"
#include "syscall_shape.h"

static const struct source_option option_table[] = {
	{ "calls", OPTION_WORDS, offsetof(struct syscalls_options, globs),
	  .place = OPTION_AS_OPERANDS },
	{ "string-size", OPTION_NUMBER, offsetof(struct syscalls_options, buffer_max_bytes),
	  "BYTES", "with --each: how much of each buffer to show (default 32)", .min = 1,
	  .max = NOTE_MAX_BYTES, .usual = 32 },
	{ 0 },
};

static int prepare(struct source_setup *setup)
{
	const struct syscalls_options *options = setup->options;
	int error = 0;

	vec_each(&options->globs, glob)
		error = error ?: syscalls_check_glob(*glob);
	return error;
}

/*
 * A table by file or peer would be led by futex and poll, which have neither. So those calls are
 * left out, unless the user has named the calls, wants each, or has a condition of their own on it.
 */
static const char *required_of_calls(const struct source_setup *setup)
{
	const struct syscalls_options *options = setup->options;
	const struct query *query = &setup->query;
	uint32_t keys = 0;

	vec_each(&query->keys, key)
		if (key->expr->code == STEP_INPUT)
			keys |= key->expr->inputs & INPUTS_TOUCHED;
	if (!keys || keys != (query_inputs(query) & INPUTS_TOUCHED) || options->globs.count ||
	    query->lists_events || (query->filter && (query->filter->inputs & INPUTS_TOUCHED)))
		return NULL;
	if (keys == INPUTS_TOUCHED)
		return "a file or a peer";
	return keys == INPUT_BIT(INPUT_FILE) ? "a file" : "a peer";
}

static void complete_query(struct source_setup *setup)
{
	struct syscalls_options *options = setup->options;

	query_default_to_duration(&setup->query);
	options->writes_text = setup->query.lists_events;
	options->required = required_of_calls(setup);
}

const struct source_type source_type_syscalls = {
	.name = "syscalls",
	.operands = "TARGET [NAME...] [OPTIONS]",
	.summary = "Which system calls, how many, how slow, and with which errors?",
	.examples = "  sudo tracer syscalls -- make\n"
		    "  sudo tracer syscalls -p 1234 --by tid -i 1s\n"
		    "  sudo tracer syscalls -p 1234 --each\n"
		    "  sudo tracer syscalls -p 1234 'open*' --where 'errno == ENOENT' --by file\n"
		    "  sudo tracer syscalls -p 1234 --by peer\n"
		    "  sudo tracer syscalls -p 1234 --where 'duration > 10ms' --stack\n",
	.source = &source_syscalls,
	.options = option_table,
	.options_bytes = sizeof(struct syscalls_options),
	.value = VALUE_CHOSEN,
	.row_label = "syscall",
	.prepare = prepare,
	.complete_query = complete_query,
};
