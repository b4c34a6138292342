#include "source/crash/source.h"

static void complete_query(struct source_setup *setup)
{
	setup->query.has_stack = true;
	query_add_thread_keys(&setup->query);
}

const struct source_type source_type_crash = {
	.name = "crash",
	.operands = "TARGET [OPTIONS]",
	.summary = "The stack of each process that dies of a signal.",
	.examples = "  sudo tracer crash -- ./app\n"
		    "  sudo tracer crash -p 1234 -f -o crash.json\n"
		    "  sudo tracer crash -a --each --where 'probe != \"SIGPIPE\"'\n",
	.source = &source_crash,
	/* The whole of a usual stack of 8 MiB that has overflowed. */
	.usual_stack_bytes = 9 * MIB,
	.row_label = "signal",
	.label_key = "comm",
	.logs_rows = true,
	.complete_query = complete_query,
};
