/* Probes in the kernel: what `tracepoint` and `func kernel:PATTERN` share. */
#pragma once

#include "source/kernel/dialect.h"
#include "source/span.h"

struct kernel_options {
	struct catalog *catalog; /* until the job's expressions have been parsed */
	kernel_probe_vec probes, ends; /* ends are those of --until */
	struct kernel_dialect dialect, end_dialect;
	const struct span_options *span;
	struct preempt_count_place preempt_count;
	const char *guessed_group; /* a pattern as in sched:*, or NULL */
	bool times_calls; /* each of the probes is a function, timed until it returns */
	const char *name_prefix; /* if set, rows are named PREFIX:[GROUP:]NAME */
};

extern const struct source source_tracepoints, source_kernel_functions;

/* Both add to options->probes or options->ends. Errors are told to the user. */
int kernel_choose_tracepoints(struct kernel_options *options, const char *typed,
			      kernel_probe_vec *probes);
int kernel_choose_functions(struct kernel_options *options, const struct pattern *pattern,
			    const pattern_vec *exclusions, kernel_probe_vec *probes);

/* For a source's prepare(), once the probes are chosen. Errors are told to the user. */
int kernel_options_prepare(struct kernel_options *options, struct span_options *span,
			   struct source_setup *setup);
/* For its complete_query(): lets --each show the probes' arguments. */
void kernel_options_complete(struct kernel_options *options, struct source_setup *setup);
void kernel_options_free(struct kernel_options *options);

/* Whether a pattern of `func` or `list` has the module `kernel`. */
bool pattern_is_for_kernel(const struct pattern *pattern);
