#include "base/log.h"
#include "source/func/source.h"
#include "source/uprobe_options.h"

#define USUAL_OVERHEAD_PERCENT 50

static const char *returns_name(size_t index)
{
	static const char *const names[] = { [RETURNS_AUTO] = "auto",
					     [RETURNS_TRAMPOLINE] = "trampoline",
					     [RETURNS_SITES] = "sites" };

	return index < ARRAY_SIZE(names) ? names[index] : NULL;
}

#define AT(member) offsetof(struct func_options, member)

static const struct source_option option_table[] = {
	{ "functions", OPTION_WORDS, AT(functions),
	  .help = "no function; name one as [MODULE:]PATTERN (`tracer list --funcs` shows them)",
	  .place = OPTION_AS_OPERANDS, .required_example = "libssl:SSL_read" },
	{ "regex", OPTION_FLAG, AT(uses_regex), .help = "patterns are regular expressions" },
	{ "exclude", OPTION_WORDS, AT(exclusions), "PATTERN", .help = "leave these functions out" },
	{ "min-size", OPTION_BYTES, AT(filter.min_size), "BYTES", "leave smaller functions out",
	  .max = UINT32_MAX },
	{ "count", OPTION_FLAG, AT(only_counts), .help = "count calls, and probe no returns" },
	{ "returns", OPTION_CHOICE, AT(returns), "HOW",
	  "how to see returns; a trampoline can crash", .choice = returns_name },
	{ "max-overhead", OPTION_PERCENT, AT(max_overhead_percent), "PERCENT",
	  "of the target's CPU time (50; 0: any)", .max = 100, .usual = USUAL_OVERHEAD_PERCENT },
	SPAN_OPTIONS(AT(span)),
	UPROBE_OPTIONS(AT(attaching)),
	{ 0 },
};

static size_t count_for_kernel(const pattern_vec *patterns)
{
	size_t count = 0;

	vec_each(patterns, pattern)
		count += pattern_is_for_kernel(pattern);
	return count;
}

static int prepare_for_kernel(struct source_setup *setup)
{
	struct func_options *options = setup->options;
	struct kernel_options *kernel = &options->kernel;
	const pattern_vec *patterns = &options->filter.patterns;
	int error = 0;

	if (count_for_kernel(patterns) < patterns->count)
		return log_error(
			-EINVAL,
			"the kernel's functions and a program's cannot be mixed; trace them apart");
	if (options->filter.min_size || options->returns != RETURNS_AUTO)
		return log_error(-EINVAL, "--min-size and --returns are not for the kernel's "
					  "functions; leave them out");
	for (size_t i = 0; i < patterns->count && !error; i++)
		error = kernel_choose_functions(
			kernel, &patterns->items[i], &options->filter.exclusions,
			i < options->functions.count ? &kernel->probes : &kernel->ends);
	kernel->times_calls = !options->only_counts;
	setup->request.source = &source_kernel_functions;
	return error ?: kernel_options_prepare(kernel, &options->span, setup);
}

static int prepare(struct source_setup *setup)
{
	struct func_options *options = setup->options;
	enum pattern_syntax syntax = options->uses_regex ? PATTERN_REGEX : PATTERN_GLOB;
	int error = 0;

	if (options->only_counts && options->span.until.count)
		return log_error(-EINVAL,
				 "--until times what --count would only count; give one of them");
	options->only_counts |= options->span.until.count > 0;
	if (options->only_counts) {
		setup->inputs &= ~INPUTS_AT_RETURN;
		setup->name_in_errors =
			setup->is_for_agent ? "a job that only counts" : "func --count";
	}
	vec_each(&options->functions, function)
		error = error ?: patterns_add(&options->filter.patterns, *function, syntax);
	vec_each(&options->span.until, function)
		error = error ?: patterns_add(&options->filter.patterns, *function, syntax);
	vec_each(&options->exclusions, exclusion)
		error = error ?: patterns_add(&options->filter.exclusions, *exclusion, syntax);
	if (!error && count_for_kernel(&options->filter.patterns))
		return prepare_for_kernel(setup);
	return error ?: span_prepare(&options->span, setup, NULL);
}

static void complete_query(struct source_setup *setup)
{
	struct func_options *options = setup->options;
	struct query *query = &setup->query;

	if (setup->request.source == &source_kernel_functions) {
		kernel_options_complete(&options->kernel, setup);
		return;
	}
	if (!options->only_counts || options->span.until.count)
		query_default_to_duration(query);
	if (!options->only_counts && query->lists_events)
		vec_push(&query->details, { xstrdup("retval"), expr_input(INPUT_RETVAL) });
	/* A call that --where judges at its return cannot be announced as it begins. */
	options->announces_calls =
		setup->prints_events &&
		!(query->filter && (query->filter->inputs & (INPUTS_AT_RETURN | INPUTS_IN_LOADER)));
}

static void free_options(void *opaque)
{
	struct func_options *options = opaque;

	function_filter_free(&options->filter);
	span_options_free(&options->span);
	kernel_options_free(&options->kernel);
}

const struct source_type source_type_func = {
	.name = "func",
	.operands = "TARGET [MODULE:]PATTERN... [OPTIONS]",
	.summary = "How often is this function called, with what, and for how long?",
	.examples = "  sudo tracer func -p 1234 'libssl:SSL_read'\n"
		    "  sudo tracer func -p 1234 libc:malloc --count --hist arg0\n"
		    "  sudo tracer func -p 1234 'libpq*:PQexec' --by 'str(arg1)' --where 'duration "
		    "> 5ms'\n"
		    "  sudo tracer func 'libfabric:fi_*' --by rank -o run.pftrace -- mpirun -n 4 "
		    "./app\n",
	.source = &source_func,
	.options = option_table,
	.options_bytes = sizeof(struct func_options),
	.value = VALUE_CHOSEN,
	.row_label = "function",
	.prepare = prepare,
	.complete_query = complete_query,
	.free_options = free_options,
};
