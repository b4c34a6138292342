/* `tracer -e`: each statement of the program is a job, and each map a report. */
#include "base/log.h"
#include "cmd/deliver.h"
#include "cmd/run.h"
#include "cmd/stream.h"
#include "format/text/maps.h"
#include "report/merge.h"
#include "source/func/source.h"
#include "source/usdt/source.h"

/* What a job's source is given; only the one of its kind is used. */
struct job_options {
	pattern_vec probes;
	struct func_options func;
	struct profile_options profile;
};

static int make_request(const struct args *args, struct oneliner_job *job,
			struct job_options *options, struct job_request *request)
{
	*request = (struct job_request){ .query = &job->query };
	if (job->probe == PROBE_PROFILE) {
		options->profile = (struct profile_options){ .event = profile_events,
							     .period = job->period_ns };
		request->source = &source_profile;
		request->options = &options->profile;
		return 0;
	}
	if (job->probe == PROBE_USDT) {
		request->source = &source_usdt;
		request->options = &options->probes;
		return patterns_add(&options->probes, job->pattern, PATTERN_USDT);
	}
	options->func =
		(struct func_options){ .only_counts = job->probe == PROBE_ENTRY,
				       .max_overhead_percent = args->func.max_overhead_percent };
	request->source = &source_func;
	request->options = &options->func;
	return patterns_add(&options->func.filter.patterns, job->pattern, PATTERN_GLOB);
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
	if (args->by.count || args->where.count || args->has_stack || args->interval_ns ||
	    args->profile.frequency_hz || args->profile.period ||
	    args->profile.event != profile_events || streams_want_events(args))
		return log_error(
			-EINVAL,
			"with -e, the program alone says what to collect; for --by, --where, "
			"--each, -i, -F or a timeline, use tracer usdt, func or profile");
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
	struct job_options options[ONELINER_MAX_JOBS] = { 0 };
	struct job_request requests[ONELINER_MAX_JOBS];

	if (!oneliner_parse(&parser, &oneliner)) {
		run_show_mistake("-e", &parser);
		return EXIT_USAGE;
	}
	int error = check_options(args, &oneliner);

	for (size_t i = 0; !error && i < oneliner.jobs.count; i++)
		error = make_request(args, &oneliner.jobs.items[i], &options[i], &requests[i]);
	int status = error ? EXIT_USAGE :
			     run_jobs(args, requests, oneliner.jobs.count, deliver_maps, &oneliner);

	for (size_t i = 0; i < oneliner.jobs.count; i++) {
		patterns_free(&options[i].probes);
		function_filter_free(&options[i].func.filter);
	}
	return status;
}
