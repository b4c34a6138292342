#include "source/dump/source.h"

static const struct source_option options[] = {
	{ "every", OPTION_DURATION, offsetof(struct dump_options, every_ns),
	  .place = OPTION_IN_JOBS_ONLY, .min = NS_PER_S, .max = NS_PER_S * 3600 * 24,
	  .usual = 60 * NS_PER_S },
	{ 0 },
};

static void complete_query(struct source_setup *setup)
{
	setup->query.has_stack = true;
	query_add_thread_keys(&setup->query);
	query_add_key(&setup->query, "state", expr_input(INPUT_STATE));
}

const struct source_type source_type_dump = {
	.name = "dump",
	.operands = "TARGET [OPTIONS]",
	.summary = "What is every thread doing now? Is there a deadlock?",
	.examples = "  sudo tracer dump -p 1234\n"
		    "  sudo tracer dump -a --where 'state == \"io\"'\n"
		    "  sudo tracer dump -d 30s -- ./test-that-hangs\n",
	.source = &source_dump,
	.options = options,
	.options_bytes = sizeof(struct dump_options),
	/* Each stack is copied once, so a deep one costs little. */
	.usual_stack_bytes = MIB,
	.reads_stacks_in_interrupts = true,
	.looks_once = true,
	.gauge_name = "threads",
	.label_key = "state",
	.complete_query = complete_query,
};
