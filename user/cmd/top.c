#include "base/log.h"
#include "cmd/args.h"

static int top_run(struct args *args)
{
	return log_error(EXIT_FAILURE, "this build has no top; use profile with -i 1s");
}

const struct command command_top = {
	.name = "top",
	.operands = "TARGET",
	.summary = "Not in this build.",
	.examples = "  sudo tracer -p 1234 -i 1s\n",
	.option_groups = OPTIONS_TARGET | OPTIONS_GENERAL,
	.run = top_run,
};
