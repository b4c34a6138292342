/* The ways to write a report. */
#pragma once

#include "report/report.h"

/* How a report is to look. JSON and recordings always hold everything. */
struct output_style {
	unsigned int columns;
	size_t max_rows; /* 0: what fits a screen or two */
	bool has_colour, wraps;
	bool shows_plumbing; /* the interpreters' own frames */
	bool is_one_line; /* JSON, for a stream of reports */
	const char *navigation; /* trusted HTML for the top of a page, or NULL */
};

struct comparison;

/* Writers leave stream errors for the caller to find with ferror(). */
struct output_format {
	const char *name;
	const char *extension, *other_extension; /* the second may be NULL */
	bool is_for_people;
	bool is_binary;
	/* NULL for a timeline, which holds only events. */
	int (*write)(const struct report *report, const struct output_style *style, FILE *out);
	/* NULL if it cannot hold one. */
	int (*write_comparison)(const struct comparison *comparison,
				const struct output_style *style, FILE *out);
	/* Writes report->events; NULL if it has no form for that. *state is its own, and at first
	 * NULL. */
	void (*write_events)(const struct report *report, const struct output_style *style,
			     void **state, FILE *out);
	void (*end_events)(void *state);
};

extern const struct output_format output_text, output_json, output_folded, output_recording,
	output_perfetto, output_pprof, output_otlp, output_html, output_svg;

/* NULL past the last. */
const char *output_format_name(size_t index);

/* Both tell the user when there is none. */
const struct output_format *output_format_named(const char *name);
const struct output_format *output_format_of_path(const char *path);
