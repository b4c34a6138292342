/*
 * Sources word their advice for a command, as in "see where it waits with --mode wall". In the
 * agent those options are keys of a job, so this rewrites them, as in `"mode": "wall"`.
 */
#pragma once

#include <stdio.h>

#include "format/format.h"
#include "source/type.h"

/*
 * Rewrites the options that a job of that type has as keys. Other flags, such as --buffer-size, are
 * the agent's own too, and a whole command such as `tracer dump -p 7` works as it is. type may
 * be NULL. The caller frees the result.
 */
char *wording_for_job(const char *advice, const struct source_type *type);
/* Does that to each note. If any has changed, a last note says where keys belong. */
void wording_adapt_notes(struct report *report, const struct source_type *type);

/*
 * The same for a whole text report, in which only hints such as "--wakers shows ..." are advice.
 * --rows becomes a parameter of /report.
 */
char *wording_for_text(const char *text);
void wording_write_text(const struct report *report, const struct output_style *style, FILE *out);
