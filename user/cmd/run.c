#include "cmd/run.h"

#include "base/log.h"
#include "cmd/deliver.h"
#include "trace/kernel.h"
#include "trace/session.h"

struct stream {
	const struct output_format *format;
	struct output_style style;
	atomic_bool is_broken;
	int error;
};

static int parse_option(const char *option, const char *text, const struct source *source,
			struct query *query,
			bool (*parse)(struct query *query, struct expr_parser *parser))
{
	struct expr_parser parser = { .source = text,
				      .inputs = source->inputs,
				      .source_name = source->command };

	if (parse(query, &parser))
		return 0;
	log_info("%s: %s", option, parser.error);
	log_caret(text, parser.error_at);
	return -EINVAL;
}

bool run_lists_events(const struct args *args)
{
	return args->lists_events;
}

int run_parse_query(const struct args *args, const struct source *source, struct query *query)
{
	int error = args->hist ?
			    parse_option("--hist", args->hist, source, query, query_parse_value) :
			    0;

	vec_each(&args->by, text)
		error = error ?: parse_option("--by", *text, source, query, query_parse_keys);
	vec_each(&args->where, text)
		error = error ?: parse_option("--where", *text, source, query, query_parse_filter);
	query->has_stack |= args->has_stack;
	query->lists_events |= run_lists_events(args);
	return error;
}

static void flush_stream(struct stream *stream)
{
	stream->error = deliver_flush_stdout();
	stream->is_broken = stream->error;
}

static void stream_events(void *context, const struct report *report)
{
	struct stream *stream = context;

	if (stream->is_broken)
		return;
	stream->format->write_events(report, &stream->style, stdout);
	flush_stream(stream);
}

static void stream_interval(void *context, size_t job, const struct report *report)
{
	struct stream *stream = context;

	if (stream->is_broken)
		return;
	stream->format->write(report, &stream->style, stdout);
	if (stream->format->is_for_people)
		putchar('\n');
	flush_stream(stream);
}

static int prepare_target(struct args *args, bool wants_files, struct launch *launch)
{
	const struct output_format *format = deliver_stdout_format(args);
	AUTO_FREE char *problem = kernel_check_privilege() ?: kernel_check_btf();
	struct target *target = &args->target;

	if (problem)
		return log_error(-EPERM, "%s", problem);
	int error = target_resolve(target);

	if (error || target->kind != TARGET_COMMAND)
		return error;
	error = launch_prepare(target->argv, target->user,
			       (format && !format->is_for_people ? LAUNCH_STDOUT_TO_STDERR : 0) |
				       (wants_files ? LAUNCH_FIND_FILES : 0),
			       launch);
	vec_push(&target->pids, launch->pid);
	return error;
}

int run_job(struct args *args, const struct job_request *request)
{
	int status = args_need_target(args) ? EXIT_USAGE : deliver_check(args);

	if (status)
		return status;
	struct stream stream = { .format = deliver_stdout_format(args),
				 .style = deliver_style(args, true) };
	CLEANUP(launch_free) struct launch launch = { 0 };
	CLEANUP(session_free_at) struct session *session = NULL;
	struct session_options options = {
		.target = &args->target,
		.launch = args->target.kind == TARGET_COMMAND ? &launch : NULL,
		.duration_ns = args->duration_ns,
		.interval_ns = args->interval_ns,
		.stack_max_bytes = args->stack_max_bytes,
		.ring_bytes = args->ring_bytes,
		.allows_unsafe_kernel = args->allows_unsafe_kernel,
		.is_forced = args->is_forced,
		.sink = { &stream, args->lists_events ? stream_events : NULL,
			  args->interval_ns ? stream_interval : NULL },
		.is_cancelled = &stream.is_broken,
	};

	if (prepare_target(args, request->source->mapped, &launch) ||
	    session_new(&options, request, 1, &session) || session_run(session))
		return EXIT_FAILURE;
	struct report *report = session_take_report(session, 0);
	int error = deliver_report(args, report);

	report_free(report);
	status = session_close(session);
	return error || (stream.error && stream.error != -EPIPE) ? EXIT_FAILURE : status;
}
