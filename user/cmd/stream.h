/* What is written while a run goes on: --each, -i and timelines. */
#pragma once

#include "cmd/args.h"
#include "collect/reporter.h"
#include "format/file.h"

struct event_stream {
	const struct output_format *format;
	struct output_file file; /* it has no path if it is standard output */
	void *state; /* the format's own */
};

/* Something that shows the intervals itself, in place of standard output's format. */
struct watcher {
	void *context;
	/*
	 * On the reporter's thread. Setting *is_cancelled, at any time before end(), ends the run.
	 */
	void (*interval)(void *context, const struct report *report, atomic_bool *is_cancelled);
	void (*end)(void *context);
};

struct streams {
	const struct watcher *watcher; /* may be NULL */
	VEC(struct event_stream) events;
	const struct output_format *interval_format; /* on standard output, or NULL */
	struct output_style style;
	atomic_bool has_lost_stdout; /* which ends the run */
	int error;
};

/* Whether any output wants single events. */
bool streams_want_events(const struct args *args);

/* Errors are told to the user. */
int streams_open(const struct args *args, struct streams *streams);
struct report_sink streams_sink(struct streams *streams);
/* Puts the files in place. */
int streams_commit(struct streams *streams);
void streams_close(struct streams *streams);
