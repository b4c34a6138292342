/* The file formats: how each is written, recognised and read. format.c lists them. */
#pragma once

#include "format/input.h"
#include "report/report.h"

/* The way to the files that frames name, for a format that shows the text of their lines. */
struct source_opener {
	void *context;
	/*
	 * Returns a descriptor, or a negative errno. pid is a process that ran the file's code, or
	 * 0 if the report does not say. *is_newer tells whether the file has changed since then.
	 */
	int (*open)(void *context, const struct report *report, pid_t pid, const char *path,
		    bool *is_newer);
};

/* How a report is to look. JSON and recordings always hold everything. */
struct output_style {
	unsigned int columns;
	size_t max_rows; /* 0: what fits a screen or two */
	bool has_colour, wraps;
	bool shows_plumbing; /* the interpreters' own frames */
	bool is_one_line; /* JSON, for a stream of reports */
	/* Trusted HTML for the top of a page that is served, and so can be refreshed; or NULL. */
	const char *navigation;
	struct source_opener sources; /* zeroed, it leaves source text out */
};

struct comparison;

enum recognition {
	RECOGNISED_NOT,
	RECOGNISED_PERHAPS, /* unless another format is sure */
	RECOGNISED_SURELY,
};

/* Writers leave stream errors for the caller to find with ferror(). */
struct output_format {
	const char *name;
	const char *extension, *other_extension; /* the second may be NULL */
	bool is_for_people;
	bool is_binary;
	/* NULL for a timeline, which holds only events, and for a format that is only read. */
	int (*write)(const struct report *report, const struct output_style *style, FILE *out);
	/* NULL if the format cannot hold a comparison. */
	int (*write_comparison)(const struct comparison *comparison,
				const struct output_style *style, FILE *out);
	/* Writes report->events, if the format can. *state is the format's, and starts as NULL. */
	void (*write_events)(const struct report *report, const struct output_style *style,
			     void **state, FILE *out);
	void (*end_events)(void *state);

	/* Looks at the start of a file, which a zero byte follows. It may be NULL. */
	enum recognition (*recognise)(struct cursor head);
	/*
	 * NULL if the format is only written. Returns NULL, or the cause of failure, which the
	 * caller frees. sample_type, which may be NULL, is what will be chosen afterwards.
	 */
	char *(*read)(struct file_input *input, const char *sample_type, struct report **report);
};

extern const struct output_format output_text, output_json, output_folded, output_recording,
	output_perfetto, output_pprof, output_otlp, output_html, output_svg, format_perf_script;

/* The format that is surest of a file's start, or NULL. */
const struct output_format *format_recognise(struct cursor head);

/* Of the formats that are written; NULL past the last. */
const char *output_format_name(size_t index);

/* Both report an error to the user if there is no such format. */
const struct output_format *output_format_named(const char *name);
const struct output_format *output_format_of_path(const char *path);
