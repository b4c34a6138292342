#include "base/log.h"
#include "cmd/run.h"

static int func_run(struct args *args)
{
	CLEANUP(query_free) struct query query = { 0 };
	struct func_options *options = &args->func;
	struct source source = source_func;

	if (!args->operands.count)
		return log_error(EXIT_USAGE, "no function; name one as [MODULE:]PATTERN (`tracer "
					     "list --funcs` shows them)");
	if (options->only_counts) {
		source.inputs &= ~INPUTS_AT_RETURN;
		source.command = "func --count"; /* for messages about expressions */
	}
	if (args_function_filter(args, &options->filter) || run_parse_query(args, &source, &query))
		return EXIT_USAGE;
	if (!options->only_counts && !query.value) {
		query.value = expr_input(INPUT_DURATION);
		query.value_name = xstrdup("duration");
	}
	if (!options->only_counts && query.lists_events)
		vec_push(&query.details, { xstrdup("retval"), expr_input(INPUT_RETVAL) });
	/* A call that --where judges at its return cannot be announced as it begins. */
	options->announces_calls =
		args->lists_events &&
		!(query.filter && (query.filter->inputs & (INPUTS_AT_RETURN | INPUTS_IN_LOADER)));
	return run_job(args, &(struct job_request){ &source_func, options, &query });
}

const struct command command_func = {
	.name = "func",
	.operands = "TARGET [MODULE:]PATTERN... [OPTIONS]",
	.summary = "How often is this function called, with what, and for how long?",
	.examples = "  sudo tracer func -p 1234 'libssl:SSL_read'\n"
		    "  sudo tracer func -p 1234 libc:malloc --count --hist arg0\n"
		    "  sudo tracer func -p 1234 'libpq*:PQexec' --by 'str(arg1)' --where 'duration "
		    "> 5ms'\n"
		    "  sudo tracer func 'libfabric:fi_*' --by rank -o run.pftrace -- mpirun -n 4 "
		    "./app\n",
	.option_groups = OPTIONS_TARGET | OPTIONS_FUNCTIONS | OPTIONS_CALLS | OPTIONS_VALUE |
			 OPTIONS_UPROBES | OPTIONS_QUERY | OPTIONS_RUN | OPTIONS_OUTPUT |
			 OPTIONS_SYMBOLS | OPTIONS_GENERAL,
	.run = func_run,
};
