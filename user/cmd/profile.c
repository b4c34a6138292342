#include "base/log.h"
#include "cmd/run.h"

static int profile_run(struct args *args)
{
	CLEANUP(query_free)
	struct query query = { .has_stack = true, .value = expr_input(INPUT_PERIOD) };

	if (args->program)
		return oneliner_run(args);
	if (args->profile.frequency_hz && args->profile.period)
		return log_error(EXIT_USAGE,
				 "-F and --period both say how often to sample; give only one");
	if (args_need_no_operands(args) || run_parse_query(args, &source_profile, &query))
		return EXIT_USAGE;
	query_add_key(&query, "pid", expr_input(INPUT_PID));
	query_add_key(&query, "comm", expr_input(INPUT_COMM));
	return run_job(args, &(struct job_request){ &source_profile, &args->profile, &query });
}

const struct command command_profile = {
	.name = "profile",
	.operands = "TARGET [OPTIONS]",
	.summary = "Where does the CPU time go? (the default)",
	.examples = "  sudo tracer -p 1234 -d 10s\n"
		    "  sudo tracer -F 999 -o build.tracer -- make\n"
		    "  sudo tracer -a --comm 'postgres*' --by tid --format folded\n"
		    "  sudo tracer -p 1234 -e 'usdt:app:request { @[comm] = hist(arg0); }'\n",
	.option_groups = OPTIONS_TARGET | OPTIONS_SAMPLING | OPTIONS_QUERY | OPTIONS_RUN |
			 OPTIONS_OUTPUT | OPTIONS_SYMBOLS | OPTIONS_GENERAL,
	.run = profile_run,
};
