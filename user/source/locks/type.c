#include "source/locks/source.h"

static const struct source_option options[] = {
	{ "wakers", OPTION_FLAG, offsetof(struct locks_options, has_wakers),
	  .help = "record who held each lock (the default)", .usual = true },
	{ "no-wakers", OPTION_FLAG, offsetof(struct locks_options, lacks_wakers),
	  .help = "record only the waiters, which costs less" },
	{ 0 },
};

static void complete_query(struct source_setup *setup)
{
	setup->query.has_stack = true;
	setup->query.value = expr_input(INPUT_DURATION);
	query_add_key(&setup->query, "pid", expr_input(INPUT_PID));
}

const struct source_type source_type_locks = {
	.name = "locks",
	.operands = "TARGET [OPTIONS]",
	.summary = "Who waits for which lock, and who holds it?",
	.examples = "  sudo tracer locks -p 1234 -d 10s\n"
		    "  sudo tracer locks --where 'probe == \"mutex\"' -o locks.html -- ./app\n",
	.source = &source_locks,
	.options = options,
	.options_bytes = sizeof(struct locks_options),
	.value = VALUE_FIXED,
	.reads_stacks_in_interrupts = true,
	.row_label = "kind",
	.label_key = "state",
	.complete_query = complete_query,
};
