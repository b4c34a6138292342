#include "source/locks/source.h"

static void complete_query(struct source_setup *setup)
{
	setup->query.has_stack = true;
	setup->query.value = expr_input(INPUT_DURATION);
	query_add_key(&setup->query, "pid", expr_input(INPUT_PID));
}

const struct source_type source_type_locks = {
	.name = "locks",
	.operands = "TARGET [OPTIONS]",
	.summary = "Who waits for which lock, and for how long?",
	.examples = "  sudo tracer locks -p 1234 -d 10s\n"
		    "  sudo tracer locks --where 'probe == \"mutex\"' -o locks.html -- ./app\n",
	.source = &source_locks,
	.value = VALUE_FIXED,
	.reads_stacks_in_interrupts = true,
	.row_label = "kind",
	.label_key = "state",
	.complete_query = complete_query,
};
