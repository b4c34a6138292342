#include "cmd/run.h"

#include "base/log.h"
#include "base/spool.h"
#include "cmd/deliver.h"
#include "kernel/kernel.h"
#include "runtime/jit.h"
#include "session/session.h"
#include "sym/source_files.h"

/* Where a run's reports go. */
struct outlet {
	run_deliverer deliver; /* NULL: no totals are kept */
	const void *context;
	const struct watcher *watcher;
	const struct run_sink *sink; /* may be NULL */
};

void run_show_mistake(const char *option, const struct expr_parser *parser)
{
	log_info("%s: %s", option, parser->error);
	log_caret(parser->source, parser->error_at);
}

static int prepare_target(struct args *args, unsigned int launch_flags, struct launch *launch)
{
	const struct output_format *format = deliver_stdout_format(args);
	struct target *target = &args->target;
	int error = kernel_require() ?: target_resolve(target);

	if (error || target->kind != TARGET_COMMAND)
		return error;
	error = launch_prepare(target->argv, target->user,
			       (format && !format->is_for_people ? LAUNCH_STDOUT_TO_STDERR : 0) |
				       launch_flags,
			       launch);
	vec_push(&target->pids, launch->pid);
	return error;
}

static int deliver_all(struct session *session, struct args *args, size_t count,
		       struct streams *streams, const struct outlet *outlet)
{
	AUTO_FREE struct report **reports = xcalloc(count, sizeof(struct report *));

	for (size_t i = 0; i < count; i++)
		reports[i] = session_take_report(session, i);
	if (outlet->watcher)
		outlet->watcher->end(outlet->watcher->context);
	int error = streams_commit(streams);

	/* The timeline is lost, but its sums need not be. */
	if (error && !deliver_stdout_format(args))
		args->format = &output_text;
	if (outlet->deliver)
		error = outlet->deliver(args, outlet->context, reports) ?: error;
	for (size_t i = 0; i < count; i++)
		report_free(reports[i]);
	return error;
}

static int run(struct args *args, const struct job_request *requests, size_t count,
	       const struct outlet *outlet)
{
	int status = args_need_target(args) ? EXIT_USAGE : deliver_check(args);
	CLEANUP(launch_free) struct launch launch = { 0 };
	CLEANUP(streams_close) struct streams streams = { .watcher = outlet->watcher };
	CLEANUP(session_free_at) struct session *session = NULL;
	unsigned int launch_flags = 0;

	for (size_t i = 0; i < count; i++) {
		if (requests[i].source->mapped || requests[i].query->has_stack ||
		    query_reads_globals(requests[i].query))
			launch_flags |= LAUNCH_FIND_FILES;
		if (requests[i].query->has_stack && !args->target.keeps_environment)
			launch.choose_variables = runtime_environment_for;
	}
	if (status || prepare_target(args, launch_flags, &launch))
		return status ?: EXIT_FAILURE;
	if (deliver_shows_source(args))
		args->source_files = source_files_of_target(&args->target, &launch);
	if (streams_open(args, &streams))
		return EXIT_FAILURE;
	spool_replace_standard(&stderr, SPOOL_WAIT, NULL);
	/* The live view needs the terminal's own stream. */
	if (!outlet->watcher || !isatty(STDOUT_FILENO))
		spool_replace_standard(&stdout, SPOOL_WAIT, NULL);
	struct session_options options = {
		.target = &args->target,
		.launch = args->target.kind == TARGET_COMMAND ? &launch : NULL,
		.duration_ns = args->duration_ns,
		.interval_ns = args->interval_ns,
		.stack_max_bytes = args->stack_max_bytes ?: STACK_DEFAULT_BYTES,
		.ring_bytes = args->ring_bytes,
		.allows_unsafe_kernel = args->allows_unsafe_kernel,
		.ends_at_once = args->ends_at_once,
		.sink = outlet->sink ? outlet->sink->reports : streams_sink(&streams),
		.is_cancelled =
			outlet->sink ? outlet->sink->is_cancelled : &streams.has_lost_stdout,
	};

	options.sink.keeps_no_totals = !outlet->deliver;
	if (session_new(&options, requests, count, &session) || session_run(session))
		return EXIT_FAILURE;
	int error = deliver_all(session, args, count, &streams, outlet);

	status = session_close(session);
	return error ? EXIT_FAILURE : status;
}

int run_jobs(struct args *args, const struct job_request *requests, size_t count,
	     const struct run_sink *sink, run_deliverer deliver, const void *context)
{
	return run(args, requests, count, &(struct outlet){ deliver, context, NULL, sink });
}

static int deliver_one(const struct args *args, const void *context, struct report *const *reports)
{
	return deliver_report(args, reports[0], true);
}

int run_job(struct args *args, const struct job_request *request)
{
	return run_jobs(args, request, 1, NULL, deliver_one, NULL);
}

int run_watched(struct args *args, const struct job_request *request, const struct watcher *watcher)
{
	return run(args, request, 1,
		   &(struct outlet){ args->files.count ? deliver_one : NULL, NULL, watcher, NULL });
}
