/* Points to `dump` when a source has seen nothing because its target does not run. */
#pragma once

#include "collect/job.h"

/* If every thread of the given processes stays blocked, leads the report with a note that begins
 * with what_is_missing, and returns true. */
bool blocked_target_explain(const struct job *job, const char *what_is_missing,
			    struct report *batch);
