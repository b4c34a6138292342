#include "cmd/run.h"
#include "source/locks/source.h"

static int locks_run(struct args *args)
{
	CLEANUP(query_free)
	struct query query = { .has_stack = true, .value = expr_input(INPUT_DURATION) };

	if (args_need_no_operands(args) || run_parse_query(args, &source_locks, &query))
		return EXIT_USAGE;
	query_add_key(&query, "pid", expr_input(INPUT_PID));
	return run_job(args, &(struct job_request){ &source_locks, NULL, &query });
}

const struct command command_locks = {
	.name = "locks",
	.operands = "TARGET [OPTIONS]",
	.summary = "Who waits for which lock, and for how long?",
	.examples = "  sudo tracer locks -p 1234 -d 10s\n"
		    "  sudo tracer locks --where 'probe == \"mutex\"' -o locks.html -- ./app\n",
	.option_groups = OPTIONS_TARGET | OPTIONS_CLOCK | OPTIONS_QUERY | OPTIONS_RUN |
			 OPTIONS_OUTPUT | OPTIONS_SYMBOLS | OPTIONS_GENERAL,
	.run = locks_run,
};
