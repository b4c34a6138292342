/*
 * A plan divides a query between the kernel and the loader (tracer's own process).
 *
 * The kernel computes every subexpression that it can. It does not know `probe`, `container`,
 * `cmdline` or `rank`, so an expression that uses them is finished by the loader. For example, in
 * `rank * 2 + arg0 / 8` the kernel computes and sends `arg0 / 8`. Each such value that is sent is a
 * field.
 */
#pragma once

#include "expr/query.h"
#include "span.h"

struct field {
	const struct expr *expr;
	uint32_t offset;
};

struct plan {
	const struct query *query;
	struct program program;
	VEC(struct field) fields; /* the subexpressions that the kernel sends */
	VEC(const struct expr *) loader_filters;
	word_vec globals; /* the symbols that uaddr() names */
	struct expr *pid; /* sent only if the loader needs the process */
	uint32_t used_steps, used_literal_bytes; /* with those of plan_add_match() */
};

/* The query must outlive the plan. Returns -E2BIG if it is too large for a struct program. */
int plan_compile(const struct query *query, struct plan *plan);
/*
 * Adds steps, apart from the query's own, that apply the filter of match and compute its keys,
 * which the kernel must know. Returns -E2BIG if they do not fit.
 */
int plan_add_match(struct plan *plan, const struct query *match, struct span_match *place);
void plan_free(struct plan *plan);

/* An event as the loader sees it. */
struct plan_input {
	const uint8_t *cells;
	const char *probe, *container, *cmdline; /* NULL where there is none */
	int64_t rank; /* -1 where there is none */
	/* Instead of cells, for what the kernel did not send: each of its inputs, by enum input. */
	const struct plan_value *given;
};

struct plan_value {
	struct cell cell;
	const char *string; /* of CELL_STRING; it lives as long as the input */
	size_t length;
};

/* Evaluates one of the query's expressions, or plan->pid. */
struct plan_value plan_evaluate(const struct plan *plan, const struct expr *expr,
				const struct plan_input *input);
