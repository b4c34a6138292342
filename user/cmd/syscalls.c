#include "cmd/run.h"
#include "source/syscalls/source.h"

static int syscalls_run(struct args *args)
{
	CLEANUP(query_free) struct query query = { 0 };

	vec_each(&args->operands, glob)
		if (syscalls_check_glob(*glob))
			return EXIT_USAGE;
	if (run_parse_query(args, &source_syscalls, &query))
		return EXIT_USAGE;
	syscalls_complete_query(&query);
	return run_job(args, &(struct job_request){ &source_syscalls, &args->operands, &query });
}

const struct command command_syscalls = {
	.name = "syscalls",
	.operands = "TARGET [NAME...] [OPTIONS]",
	.summary = "Which system calls, how many, how slow, and with which errors?",
	.examples = "  sudo tracer syscalls -- make\n"
		    "  sudo tracer syscalls -p 1234 --by tid -i 1s\n"
		    "  sudo tracer syscalls -p 1234 'open*' --where 'errno == ENOENT' --by "
		    "'str(arg1)'\n"
		    "  sudo tracer syscalls -p 1234 --where 'duration > 10ms' --stack\n",
	.option_groups = OPTIONS_TARGET | OPTIONS_VALUE | OPTIONS_QUERY | OPTIONS_RUN |
			 OPTIONS_OUTPUT | OPTIONS_SYMBOLS | OPTIONS_GENERAL,
	.run = syscalls_run,
};
