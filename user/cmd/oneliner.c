/* `tracer -e`: each statement of the program is a job, and each map a report. */
#include "base/log.h"
#include "cmd/deliver.h"
#include "cmd/run.h"
#include "cmd/stream.h"
#include "format/text/maps.h"
#include "report/merge.h"
#include "source/func/source.h"
#include "source/profile/source.h"
#include "source/usdt/source.h"

/*
 * Sets a statement up as the command for its kind of probe would be. Errors are told to the user.
 */
static int set_up(const struct oneliner_job *job, struct source_setup **result)
{
	struct source_setup *setup;

	if (job->probe == PROBE_PROFILE) {
		setup = source_setup_new(&source_type_profile, false);
		((struct profile_options *)setup->options)->period = job->period_ns;
	} else if (job->probe == PROBE_USDT) {
		setup = source_setup_new(&source_type_usdt, false);
		vec_push(&((struct usdt_options *)setup->options)->probes, xstrdup(job->pattern));
	} else {
		setup = source_setup_new(&source_type_func, false);
		struct func_options *options = setup->options;

		options->only_counts = job->probe == PROBE_ENTRY;
		vec_push(&options->functions, xstrdup(job->pattern));
	}
	setup->request.query = &job->query;
	*result = setup;
	return source_setup_prepare(setup);
}

/* Rows are named for the map, and keep only the frames that its keys ask for. */
static void add_to_map(const struct oneliner_map *map, const struct report *from, struct report *to)
{
	report_merge(to, from,
		     &(struct merge_options){
			     .name = map->name,
			     .adds_levels = true,
			     .matches_keys_by_position = true,
			     .drops_kernel_frames = !strchr(map->shape, 'k'),
			     .drops_user_frames = !strchr(map->shape, 'u'),
			     .frame_limit = map->frame_limit,
		     });
	to->duration_ns = from->duration_ns;
}

static int deliver_maps(const struct args *args, const void *context, struct report *const *reports)
{
	const struct oneliner *oneliner = context;
	const struct output_format *format = deliver_stdout_format(args);
	int error = 0;

	if (format == &output_text)
		putchar('\n');
	vec_each(&oneliner->maps, map) {
		CLEANUP(report_free_at) struct report *report = NULL;

		for (size_t i = 0; i < oneliner->jobs.count; i++) {
			if (&oneliner->maps.items[oneliner->jobs.items[i].map] != map)
				continue;
			report = report ?: report_new_like(reports[i]);
			add_to_map(map, reports[i], report);
		}
		if (format == &output_text) {
			map_write(map, report, stdout);
			error = deliver_flush_stdout() ?: error;
		}
		error = deliver_report(args, report, format != &output_text) ?: error;
	}
	return error;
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
			"--each, -i or a timeline, use tracer usdt, func or profile");
	if (oneliner->maps.count > 1 &&
	    (args->files.count || (args->format && args->format->is_binary)))
		return log_error(-EINVAL,
				 "a file holds one report, and this program has %zu maps; use "
				 "standard output",
				 oneliner->maps.count);
	return args_need_no_operands(args);
}

int oneliner_run(struct args *args)
{
	CLEANUP(oneliner_free) struct oneliner oneliner = { 0 };
	struct expr_parser parser = { .source = args->program };
	struct source_setup *setups[ONELINER_MAX_JOBS] = { 0 };
	struct job_request requests[ONELINER_MAX_JOBS];

	if (!oneliner_parse(&parser, &oneliner)) {
		run_show_mistake("-e", &parser);
		return EXIT_USAGE;
	}
	int error = check_options(args, &oneliner);

	for (size_t i = 0; !error && i < oneliner.jobs.count; i++) {
		error = set_up(&oneliner.jobs.items[i], &setups[i]);
		requests[i] = setups[i]->request;
	}
	int status = error ? EXIT_USAGE :
			     run_jobs(args, requests, oneliner.jobs.count, deliver_maps, &oneliner);

	for (size_t i = 0; i < oneliner.jobs.count; i++)
		source_setup_free(setups[i]);
	return status;
}
