#include "base/log.h"
#include "cmd/run.h"
#include "source/usdt/source.h"
#include "uprobe/pattern.h"

static int usdt_run(struct args *args)
{
	CLEANUP(query_free) struct query query = { 0 };
	CLEANUP(patterns_free) pattern_vec patterns = { 0 };

	if (!args->operands.count)
		return log_error(
			EXIT_USAGE,
			"no probe; name one as PROVIDER:NAME (`tracer list --usdt` shows them)");
	vec_each(&args->operands, operand)
		patterns_add(&patterns, *operand, PATTERN_USDT);
	if (run_parse_query(args, &source_usdt, &query))
		return EXIT_USAGE;
	for (int i = 0; query.lists_events && i < ARGUMENT_MAX_COUNT; i++)
		vec_push(&query.details, { xasprintf("arg%d", i), expr_input(i) });
	return run_job(args, &(struct job_request){ &source_usdt, &patterns, &query });
}

const struct command command_usdt = {
	.name = "usdt",
	.operands = "TARGET [MODULE:]PROVIDER:NAME... [OPTIONS]",
	.summary = "How often does this probe fire, and with which values?",
	.examples = "  sudo tracer usdt -p 1234 'python:gc__*' -i 1s\n"
		    "  sudo tracer usdt -p 1234 -f postgresql:query__start --by 'str(arg0)'\n"
		    "  sudo tracer usdt app:request --hist arg1 --where 'arg1 > 20' -- ./app\n",
	.option_groups = OPTIONS_TARGET | OPTIONS_VALUE | OPTIONS_UPROBES | OPTIONS_QUERY |
			 OPTIONS_RUN | OPTIONS_OUTPUT | OPTIONS_SYMBOLS | OPTIONS_GENERAL,
	.run = usdt_run,
};
