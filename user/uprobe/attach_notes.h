/* What an attacher tells the user: at once, and again in the report. For one thread at a time. */
#pragma once

#include <stdarg.h>

#include "report/report.h"
#include "uprobe/pattern.h"

/* What has come of one pattern so far. */
struct pattern_result {
	bool is_matched;
	char *advice; /* if it matched nothing at the start */
	char *obstacle; /* about the first file that it covers, and that could not be searched */
};

struct attach_notes {
	struct report *findings; /* holds only notes */
	uint64_t late_files, longest_gap_ns;
	_Atomic uint64_t unprobed_files; /* any thread may read it */
	VEC(struct pattern_result) results; /* by pattern */
};

void attach_notes_init(struct attach_notes *notes, size_t pattern_count);
void attach_notes_free(struct attach_notes *notes);

/* A text that is added again is not repeated. */
void attach_notes_add(struct attach_notes *notes, const char *format, ...) PRINTF(2);
void attach_notes_add_listed(struct attach_notes *notes, const char *format, va_list args)
	__attribute__((format(printf, 2, 0)));
/* Counts a file whose events are missed because it lacks probes, and says why. */
void attach_notes_add_unprobed(struct attach_notes *notes, const char *format, ...) PRINTF(2);
/* A file was attached that long after it was loaded. */
void attach_notes_add_gap(struct attach_notes *notes, const char *path, uint64_t gap_ns);
/* Remembers a file that could not be searched, for the patterns that may have meant it. */
void attach_notes_add_obstacle(struct attach_notes *notes, const pattern_vec *patterns,
			       const struct object *object);
/* A pattern has matched nothing in target so far. Takes advice. noun is "probe" or "function". */
void attach_notes_add_miss(struct attach_notes *notes, const pattern_vec *patterns, size_t index,
			   const char *noun, const char *target, char *advice);

void attach_notes_finish(const struct attach_notes *notes, const pattern_vec *patterns,
			 const char *noun, struct report *report);
