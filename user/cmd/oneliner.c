/* `tracer -e`: each statement of the program is a job, and each map a report. */
#include "base/log.h"
#include "cmd/deliver.h"
#include "cmd/oneliner_jobs.h"
#include "cmd/oneliner_output.h"

static bool prints_text(const struct oneliner *oneliner)
{
	vec_each(&oneliner->jobs, job)
		if (job->query.lists_events)
			return true;
	vec_each(&oneliner->commands, command)
		if (command->kind != COMMAND_EXIT && command->kind != COMMAND_CLEAR)
			return true;
	return false;
}

static int check_options(const struct args *args, const struct oneliner *oneliner)
{
	if (args->given_source_option)
		return log_error(-EINVAL,
				 "with -e, the program alone says what to collect; leave out --%s",
				 args->given_source_option);
	if (args->by.count || args->where.count || args->has_stack || args->interval_ns ||
	    streams_want_events(args))
		return log_error(
			-EINVAL,
			"with -e, the program alone says what to collect; for --by, --where, "
			"--each, -i or a timeline, use tracer usdt, func, tracepoint or profile");
	if (prints_text(oneliner) &&
	    (args->files.count || deliver_stdout_format(args) != &output_text))
		return log_error(
			-EINVAL,
			"this program prints text, to standard output; for another format, "
			"use a tracer command with --each or -i");
	if (oneliner->maps.count > 1 &&
	    (args->files.count || (args->format && args->format->is_binary)))
		return log_error(-EINVAL,
				 "a file holds one report, and this program has %zu maps; use "
				 "standard output",
				 oneliner->maps.count);
	if (!oneliner->jobs.count && oneliner_interval_ns(oneliner))
		return log_error(-EINVAL,
				 "this program traces nothing; give it a probe beside interval");
	return args_need_no_operands(args) ?: oneliner->jobs.count ? args_need_target(args) : 0;
}

/* The first exit() to run sets the length of the run. */
static void plan_run(struct args *args, const struct oneliner *oneliner)
{
	args->interval_ns = oneliner_interval_ns(oneliner);
	vec_each(&oneliner->commands, command) {
		if (command->kind != COMMAND_EXIT)
			continue;
		args->ends_at_once |= command->when == PROBE_BEGIN;
		if (command->when == PROBE_INTERVAL)
			args->duration_ns =
				MIN(args->duration_ns ?: UINT64_MAX, command->period_ns);
	}
}

static int run(struct args *args, const struct oneliner *oneliner,
	       const struct job_request *requests)
{
	CLEANUP(oneliner_output_free_at)
	struct oneliner_output *output = oneliner_output_new(oneliner);
	struct run_sink sink = oneliner_output_sink(output);

	plan_run(args, oneliner);
	oneliner_output_run(output, PROBE_BEGIN);
	if (!oneliner->jobs.count)
		return oneliner_output_deliver(args, output, NULL) ? EXIT_FAILURE : EXIT_SUCCESS;
	return run_jobs(args, requests, oneliner->jobs.count, &sink, oneliner_output_deliver,
			output);
}

int oneliner_run(struct args *args)
{
	CLEANUP(oneliner_free) struct oneliner oneliner = { 0 };
	struct oneliner_catalog catalog = oneliner_catalog_new();
	struct expr_parser parser = { .source = args->program };
	struct source_setup *setups[ONELINER_MAX_JOBS] = { 0 };
	struct job_request requests[ONELINER_MAX_JOBS];
	int error = oneliner_parse(&parser, &catalog.kernel, &oneliner) ? 0 : -EINVAL;

	if (error)
		run_show_mistake("-e", &parser);
	error = error ?: check_options(args, &oneliner);
	for (size_t i = 0; !error && i < oneliner.jobs.count; i++) {
		error = oneliner_set_up(&oneliner.jobs.items[i], &catalog, &setups[i]);
		requests[i] = setups[i]->request;
	}
	oneliner_catalog_free(&catalog);
	int status = error ? EXIT_USAGE : run(args, &oneliner, requests);

	for (size_t i = 0; i < oneliner.jobs.count; i++)
		source_setup_free(setups[i]);
	return status;
}
