/*
 * A query, divided between kernel and loader. The kernel computes every part that it can. What
 * depends on probe, container or rank is finished by the loader, from parts that the kernel sends.
 */
#pragma once

#include "expr/query.h"

struct field {
	const struct expr *expr;
	uint32_t offset;
};

struct plan {
	const struct query *query;
	struct program program;
	VEC(struct field) fields; /* the parts that are sent */
	VEC(const struct expr *) loader_filters;
	struct expr *pid; /* sent only if the loader needs the process */
};

/* The query must outlive the plan. -E2BIG if it needs more steps or cells than there are. */
int plan_compile(const struct query *query, struct plan *plan);
void plan_free(struct plan *plan);

/* An event as the loader sees it. */
struct plan_input {
	const uint8_t *cells;
	const char *probe, *container; /* NULL where there is none */
	int64_t rank; /* -1 where there is none */
};

struct plan_value {
	struct cell cell;
	const char *string; /* of CELL_STRING; it lives as long as the input */
	size_t length;
};

/* Evaluates one of the query's expressions, or plan->pid. */
struct plan_value plan_evaluate(const struct plan *plan, const struct expr *expr,
				const struct plan_input *input);
