/* --focus and --ignore: the rows of a report that hold some functions, or do not. */
#pragma once

#include "report/report.h"
#include "uprobe/pattern.h"

struct narrowing {
	pattern_vec focus, ignore;
};

void narrowing_free(struct narrowing *narrowing);

/* Replaces the report by what is left of it, with a note that says so. */
void narrowing_apply(const struct narrowing *narrowing, struct report **report);
