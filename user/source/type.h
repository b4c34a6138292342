/*
 * A source as users see it: a command of tracer, and a type of job in the agent. Both are made from
 * this one description, by cmd/source_command.c and agent/job_config.c.
 *
 * To add a source, write bpf/NAME.bpf.c, define source_type_NAME and a `struct source` in
 * user/source/NAME/, and add NAME to the list in source/type.c.
 */
#pragma once

#include "collect/job.h"
#include "source/option.h"

/* In the agent, a source that looks once does so again and again. This counter marks the reports of
 * the intervals in which it did. */
#define COUNTER_OF_LOOKS "looks"

struct source_setup;

/* Where the value of a source's events comes from. */
enum source_value {
	VALUE_NONE, /* its events are only counted */
	VALUE_FIXED, /* from the source, such as the length of a wait */
	VALUE_CHOSEN, /* from --hist, or else from the source */
};

struct source_type {
	const char *name;
	const char *operands; /* for the usage line */
	const char *summary, *examples;

	const struct source *source; /* prepare() may choose another */
	const struct source_option *options; /* may be NULL */
	size_t options_bytes;
	enum source_value value;
	size_t usual_stack_bytes; /* the default of --stack-size, if it has its own */
	bool reads_stacks_in_interrupts; /* which some kernels cannot do safely */
	bool looks_once; /* it reports on one moment, so it has no events to follow over time */

	/* For the agent. */
	const char *row_label; /* what a row's name is called in metrics; NULL: it has none */
	const char *gauge_name; /* of a source that looks once: the metric that counts its rows */
	const char *label_key; /* the one of its own keys that has few enough values for a label */
	bool logs_rows; /* each row is an incident, to be logged and not pushed as a profile */

	/* All of these may be NULL. */
	/* Checks the options once they are all given. Errors are told to the user. */
	int (*prepare)(struct source_setup *setup);
	/* Adds the source's own keys, value and details to what the user asked for. */
	void (*complete_query)(struct source_setup *setup);
	/* Frees what prepare() has put among the options. */
	void (*free_options)(void *options);
};

/* The first is the default command, and NULL ends them. */
extern const struct source_type *const source_types[];

static inline bool source_type_has_metrics(const struct source_type *type)
{
	return type->row_label || type->gauge_name;
}

/*
 * A job's request while it is put together. The caller fills in the options and calls
 * source_setup_prepare(), parses the user's expressions into the query, and calls
 * source_setup_complete(). The request is then valid for as long as the setup lives.
 */
struct source_setup {
	const struct source_type *type;
	void *options;
	bool is_for_agent;
	bool prints_events; /* --each was given */

	struct query query;
	struct job_request request;
	uint32_t inputs; /* those that expressions may use */
	const struct expr_dialect *dialect; /* what the source adds to them; may be NULL */
	const char *name_in_errors; /* of expressions that use others */
};

/* Its options have their usual values. */
struct source_setup *source_setup_new(const struct source_type *type, bool is_for_agent);
void source_setup_free(struct source_setup *setup);
DEFINE_CLEANUP(struct source_setup *, source_setup_free)

/* Errors are told to the user. */
int source_setup_prepare(struct source_setup *setup);
/* A parser for one of the user's expressions. */
struct expr_parser source_setup_parser(const struct source_setup *setup, const char *text);
void source_setup_complete(struct source_setup *setup);
