#include "cmd/run.h"
#include "source/crash/source.h"

static int crash_run(struct args *args)
{
	CLEANUP(query_free) struct query query = { 0 };

	if (args_need_no_operands(args) || run_parse_query(args, &source_crash, &query))
		return EXIT_USAGE;
	crash_complete_query(&query);
	args->stack_max_bytes = args->stack_max_bytes ?: CRASH_STACK_BYTES;
	return run_job(args, &(struct job_request){ &source_crash, NULL, &query });
}

const struct command command_crash = {
	.name = "crash",
	.operands = "TARGET [OPTIONS]",
	.summary = "The stack of each process that dies of a signal.",
	.examples = "  sudo tracer crash -- ./app\n"
		    "  sudo tracer crash -p 1234 -f -o crash.json\n"
		    "  sudo tracer crash -a --each --where 'probe != \"SIGPIPE\"'\n",
	.option_groups = OPTIONS_TARGET | OPTIONS_QUERY | OPTIONS_RUN | OPTIONS_OUTPUT |
			 OPTIONS_SYMBOLS | OPTIONS_GENERAL,
	.run = crash_run,
};
