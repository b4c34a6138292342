/* What a one-liner prints: lines for events, what its commands ask for, and its maps at the end. */
#pragma once

#include "cmd/run.h"
#include "expr/oneliner.h"

struct oneliner_output;

struct oneliner_output *oneliner_output_new(const struct oneliner *oneliner);
void oneliner_output_free(struct oneliner_output *output);
DEFINE_CLEANUP(struct oneliner_output *, oneliner_output_free)

/* The interval at which the run must report for the program's commands; 0 if it need not. */
uint64_t oneliner_interval_ns(const struct oneliner *oneliner);

/* Runs the commands of BEGIN or of END. */
void oneliner_output_run(struct oneliner_output *output, enum probe_kind when);

/* Where the run's events and intervals go. */
struct run_sink oneliner_output_sink(struct oneliner_output *output);
/* A run_deliverer, whose context is the output. It runs END too. */
int oneliner_output_deliver(const struct args *args, const void *context,
			    struct report *const *reports);
