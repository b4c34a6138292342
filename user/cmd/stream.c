#include "cmd/stream.h"

#include "base/log.h"
#include "cmd/deliver.h"

bool streams_want_events(const struct args *args)
{
	bool wants = args->lists_events || (args->format && !args->format->write);

	vec_each(&args->files, file)
		wants |= !file->format->write;
	return wants;
}

int streams_open(const struct args *args, struct streams *streams)
{
	const struct output_format *format = deliver_stdout_format(args);

	streams->style = deliver_style(args, true);
	streams->interval_format = args->interval_ns ? format : NULL;
	if (format && (args->lists_events || !format->write))
		vec_push(&streams->events, { .format = format });
	vec_each(&args->files, file) {
		if (file->format->write)
			continue;
		vec_push(&streams->events, { .format = file->format });
		int error = output_file_open(file->path, &vec_last(&streams->events)->file);

		if (error)
			return log_error(error, "cannot write %s: %s; choose another place",
					 file->path, strerror(-error));
	}
	return 0;
}

/* A reader that leaves, as head does, ends the run but is no failure. */
static void flush_stdout(struct streams *streams)
{
	int error = deliver_flush_stdout();

	streams->has_lost_stdout = error;
	streams->error = error == -EPIPE ? 0 : error;
}

static void write_events(void *context, size_t job, const struct report *report)
{
	struct streams *streams = context;

	vec_each(&streams->events, stream) {
		if (!report->events.count || (!stream->file.path && streams->has_lost_stdout))
			continue;
		stream->format->write_events(report, &streams->style, &stream->state,
					     stream->file.stream ?: stdout);
		if (!stream->file.path)
			flush_stdout(streams);
	}
}

static void write_interval(void *context, size_t job, const struct report *report)
{
	struct streams *streams = context;

	if (streams->has_lost_stdout)
		return;
	if (streams->watcher) {
		streams->watcher->interval(streams->watcher->context, report,
					   &streams->has_lost_stdout);
		return;
	}
	streams->interval_format->write(report, &streams->style, stdout);
	if (streams->interval_format->is_for_people)
		putchar('\n');
	flush_stdout(streams);
}

struct report_sink streams_sink(struct streams *streams)
{
	return (struct report_sink){ .context = streams,
				     .events = streams->events.count ? write_events : NULL,
				     .interval = streams->interval_format ? write_interval : NULL };
}

int streams_commit(struct streams *streams)
{
	vec_each(&streams->events, stream) {
		int error = stream->file.path ? output_file_commit(&stream->file) : 0;

		if (error)
			streams->error = log_error(
				error,
				"cannot write %s: %s; make room, or keep fewer events with --where",
				stream->file.path, strerror(-error));
		else if (stream->file.path)
			log_info("wrote %s", stream->file.path);
	}
	return streams->error;
}

void streams_close(struct streams *streams)
{
	vec_each(&streams->events, stream) {
		if (stream->state)
			stream->format->end_events(stream->state);
		output_file_close(&stream->file);
	}
	vec_free(&streams->events);
}
