/* Where reports go: standard output and the files of -o. */
#pragma once

#include "cmd/args.h"

/* The format for standard output, or NULL if nothing goes there. */
const struct output_format *deliver_stdout_format(const struct args *args);
struct output_style deliver_style(const struct args *args, bool is_for_stdout);
/* Whether args->source_files is needed. */
bool deliver_shows_source(const struct args *args);

/* Checks, before any work is done, that all can be written. Returns an exit status. */
int deliver_check(const struct args *args);
/* The same for whether each format can hold a comparison. */
int deliver_check_comparison(const struct args *args);

/* Writes the files, and standard output unless a stream has gone there. */
int deliver_report(const struct args *args, const struct report *report, bool may_use_stdout);
int deliver_comparison(const struct args *args, const struct comparison *comparison);

/* Tells the user of a failure to write, but not of a reader that has left. */
int deliver_flush_stdout(void);
