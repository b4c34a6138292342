/*
 * --until and --match, for every source whose probes can start and end a span. The source gives
 * each probe its role, and bpf/spans.h pairs them.
 */
#pragma once

#include "source/type.h"
#include "span.h"

struct bpf_object;

struct span_options {
	string_vec until, match, end_match; /* as typed */
	/* Their keys are what pairs the probes. The first may have a filter too. */
	struct query start, end;
	bool reads_at_end; /* the job's expressions are about the second probe, as in a one-liner */
};

/* Three entries for a table of options. span is the offset of a `struct span_options`. */
/* clang-format off */
#define SPAN_OPTIONS(span)                                                                         \
	{ "until", OPTION_WORDS, (span) + offsetof(struct span_options, until), "PROBE",           \
	  .help = "time each hit until this probe fires" },                                        \
	{ "match", OPTION_WORDS, (span) + offsetof(struct span_options, match), "EXPR",            \
	  .help = "what pairs the two probes (tid)" },                                             \
	{ "end-match", OPTION_WORDS, (span) + offsetof(struct span_options, end_match), "EXPR",    \
	  .help = "that value at the second, if it differs" }
/* clang-format on */

/*
 * For a source's prepare(): parses what pairs the probes, and offers `duration` to the job's
 * expressions. end_dialect, which may be NULL, has the second probe's own names. Errors are told to
 * the user.
 */
int span_prepare(struct span_options *options, struct source_setup *setup,
		 const struct expr_dialect *end_dialect);
void span_options_free(struct span_options *options);

/* INPUT_BIT() of each input that is read at a probe with these roles. */
uint32_t span_inputs_at(const struct span_options *options, const struct query *query,
			unsigned int roles);

/*
 * For a source's load(), before it asks for the job's settings: adds the steps of pairing to the
 * job's program, and sizes the object's table. Errors are told to the user.
 */
int span_configure(struct job *job, const struct span_options *options, struct bpf_object *object,
		   struct span_settings *settings);

struct span_counts span_read_counts(const struct bpf_object *object);
/* For a source's finish(): counts the starts that never ended, and says why that may be. */
void span_finish(const struct bpf_object *object, struct report *batch);
