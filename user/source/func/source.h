/* Calls of functions. */
#pragma once

#include "collect/job.h"
#include "uprobe/functions.h"

#define FUNC_DEFAULT_OVERHEAD_PERCENT 50

enum return_method {
	RETURNS_AUTO,
	RETURNS_TRAMPOLINE,
	RETURNS_SITES,
};

struct func_options {
	struct function_filter filter;
	enum return_method returns;
	bool only_counts;
	bool announces_calls; /* the event stream shows a call as it begins, too */
	uint64_t max_overhead_percent; /* 0: no limit */
};

extern const struct source source_func;
