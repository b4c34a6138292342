#include "base/log.h"
#include "cmd/run.h"
#include "cmd/stream.h"
#include "source/dump/source.h"

/* Each stack is copied once, so a deep one costs little. */
#define DUMP_STACK_BYTES MIB

static int dump_run(struct args *args)
{
	CLEANUP(query_free) struct query query = { .has_stack = true };

	if (args->interval_ns || streams_want_events(args))
		return log_error(EXIT_USAGE, "dump looks once, and has no intervals or events; to "
					     "follow threads over time, use tracer --mode wall");
	if (args->target.kind == TARGET_COMMAND && !args->duration_ns)
		return log_error(
			EXIT_USAGE,
			"say when to look at the command, as in tracer dump -d 10s -- CMD");
	if (args_need_no_operands(args) || run_parse_query(args, &source_dump, &query))
		return EXIT_USAGE;
	struct source source = source_dump;

	/* With a delay it is an ordinary run, which takes its look at the end. */
	source.is_snapshot = !args->duration_ns;
	query_add_thread_keys(&query);
	query_add_key(&query, "state", expr_input(INPUT_STATE));
	args->stack_max_bytes = args->stack_max_bytes ?: DUMP_STACK_BYTES;
	return run_job(args, &(struct job_request){ &source, NULL, &query });
}

const struct command command_dump = {
	.name = "dump",
	.operands = "TARGET [OPTIONS]",
	.summary = "What is every thread doing now? Is there a deadlock?",
	.examples = "  sudo tracer dump -p 1234\n"
		    "  sudo tracer dump -a --where 'state == \"io\"'\n"
		    "  sudo tracer dump -d 30s -- ./test-that-hangs\n",
	.option_groups = OPTIONS_TARGET | OPTIONS_CLOCK | OPTIONS_QUERY | OPTIONS_RUN |
			 OPTIONS_OUTPUT | OPTIONS_SYMBOLS | OPTIONS_GENERAL,
	.refused_options = { "interval", "each" },
	.run = dump_run,
};
