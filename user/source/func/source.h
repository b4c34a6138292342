/* Calls of functions. */
#pragma once

#include "source/kernel/source.h"
#include "uprobe/attacher.h"
#include "uprobe/functions.h"

enum return_method {
	RETURNS_AUTO,
	RETURNS_TRAMPOLINE,
	RETURNS_SITES,
};

struct func_options {
	string_vec functions, exclusions; /* as typed */
	bool uses_regex;
	struct span_options span;
	struct function_filter filter; /* made from those; the patterns of --until come last */
	struct kernel_options kernel; /* in use if the patterns are for the kernel */
	struct attacher_options attaching;
	enum return_method returns;
	bool only_counts; /* no returns are probed, as is so with --until too */
	bool announces_calls; /* the event stream shows a call as it begins, too */
	uint64_t max_overhead_percent; /* 0: no limit */
};

extern const struct source_type source_type_func;
extern const struct source source_func;
