#include "source/memory/source.h"

#define USUAL_OVERHEAD_PERCENT 5

static const char *mode_name(size_t index)
{
	static const char *const names[] = {
		[MEMORY_HELD] = "held", [MEMORY_ALLOCATED] = "allocated"
	};

	return index < ARRAY_SIZE(names) ? names[index] : NULL;
}

#define AT(member) offsetof(struct memory_options, member)

static const struct source_option option_table[] = {
	{ "mode", OPTION_CHOICE, AT(mode), "MODE", "what is still held (the default), or all",
	  .choice = mode_name },
	{ "max-overhead", OPTION_PERCENT, AT(max_overhead_percent), "PERCENT",
	  "of the target's time (5; 0: any)", .max = 100, .usual = USUAL_OVERHEAD_PERCENT },
	{ 0 },
};

static void complete_query(struct source_setup *setup)
{
	struct memory_options *options = setup->options;

	options->forgets_ended = setup->is_for_agent;
	setup->query.has_stack = true;
	query_add_key(&setup->query, "pid", expr_input(INPUT_PID));
}

const struct source_type source_type_memory = {
	.name = "memory",
	.operands = "TARGET [OPTIONS]",
	.summary = "Which code holds the memory that keeps growing?",
	.examples = "  sudo tracer memory -p 1234 -d 30s\n"
		    "  sudo tracer memory -p 1234 -d 10s --mode allocated -o churn.html\n"
		    "  sudo tracer memory -o heap.pb.gz -- ./app\n",
	.source = &source_memory,
	.options = option_table,
	.options_bytes = sizeof(struct memory_options),
	.complete_query = complete_query,
};
