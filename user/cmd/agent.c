#include "base/log.h"
#include "cmd/args.h"

static int agent_run(struct args *args)
{
	return log_error(EXIT_FAILURE, "this build has no agent; use profile with -i 1s");
}

const struct command command_agent = {
	.name = "agent",
	.operands = "TARGET",
	.summary = "Not in this build.",
	.examples = "  sudo tracer -p 1234 -i 1s\n",
	.option_groups = OPTIONS_TARGET | OPTIONS_GENERAL,
	.run = agent_run,
};
