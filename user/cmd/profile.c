#include "base/log.h"
#include "cmd/run.h"
#include "source/profile/off_cpu.h"

int profile_prepare(struct args *args, struct query *query, struct job_request *request)
{
	bool has_waits = args->profile.mode != MODE_CPU;

	*query = (struct query){ .has_stack = true, .value = expr_input(INPUT_PERIOD) };
	*request = (struct job_request){ has_waits ? &source_waits : &source_profile,
					 &args->profile, query };
	if (has_waits && args->profile.event != profile_events)
		return log_error(EXIT_USAGE,
				 "--mode offcpu and wall measure time; leave out --event");
	if (args->profile.frequency_hz && args->profile.period)
		return log_error(EXIT_USAGE,
				 "-F and --period both say how often to sample; give only one");
	if (args_need_no_operands(args) || run_parse_query(args, request->source, query))
		return EXIT_USAGE;
	query_add_key(query, "pid", expr_input(INPUT_PID));
	query_add_key(query, "comm", expr_input(INPUT_COMM));
	if (has_waits)
		query_add_key(query, "state", expr_input(INPUT_STATE));
	return EXIT_SUCCESS;
}

static int profile_run(struct args *args)
{
	CLEANUP(query_free) struct query query = { 0 };
	struct job_request request;

	if (args->program && args->profile.mode != MODE_CPU)
		return log_error(EXIT_USAGE,
				 "a one-liner says itself what to measure; leave out --mode");
	if (args->program)
		return oneliner_run(args);
	return profile_prepare(args, &query, &request) ?: run_job(args, &request);
}

const struct command command_profile = {
	.name = "profile",
	.operands = "TARGET [OPTIONS]",
	.summary = "Where does the time go? (the default)",
	.examples = "  sudo tracer -p 1234 -d 10s\n"
		    "  sudo tracer -p 1234 --mode wall --by tid\n"
		    "  sudo tracer -F 999 -o build.tracer -- make\n"
		    "  sudo tracer -a --comm 'postgres*' --by tid --format folded\n"
		    "  sudo tracer -p 1234 -e 'usdt:app:request { @[comm] = hist(arg0); }'\n",
	.option_groups = OPTIONS_TARGET | OPTIONS_SAMPLING | OPTIONS_QUERY | OPTIONS_RUN |
			 OPTIONS_OUTPUT | OPTIONS_SYMBOLS | OPTIONS_GENERAL,
	.run = profile_run,
};
