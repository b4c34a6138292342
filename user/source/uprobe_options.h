/* The options that every source with uprobes has. */
#pragma once

#include "source/option.h"
#include "uprobe/attacher.h"

#define NS_PER_HOUR (3600 * NS_PER_S)

/* Two entries for a table of options. attaching is the offset of a `struct attacher_options`. */
/* clang-format off */
#define UPROBE_OPTIONS(attaching)                                                                  \
	{ "force", OPTION_FLAG, (attaching) + offsetof(struct attacher_options, is_forced),        \
	  .help = "place many probes on a kernel before 6.6" },                                    \
	{ "keep-probes", OPTION_DURATION,                                                          \
	  (attaching) + offsetof(struct attacher_options, keep_probes_ns),                         \
	  .place = OPTION_IN_JOBS_ONLY, .min = NS_PER_S, .max = NS_PER_HOUR * 24 * 31,             \
	  .usual = NS_PER_HOUR }
/* clang-format on */
