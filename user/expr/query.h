/* What the user wants to know of each event, whatever its source. */
#pragma once

#include "expr/expr.h"

#define QUERY_MAX_KEYS 16

struct query_key {
	char *name; /* as typed */
	struct expr *expr;
};

typedef VEC(struct query_key) query_key_vec;

/* It owns all that it points at. A zeroed query counts events. */
struct query {
	query_key_vec keys;
	query_key_vec details; /* shown for single events, but not grouped by */
	struct expr *value, *filter;
	char *value_name;
	bool has_stack;
	bool lists_events;
};

void query_free(struct query *query);

/* Takes expr. A key that is there already is not added again. */
void query_add_key(struct query *query, const char *name, struct expr *expr);
/* pid, tid and comm. */
void query_add_thread_keys(struct query *query);
/* Makes the duration the value, unless there is one. */
void query_default_to_duration(struct query *query);
/* Takes expr, and keeps only the events that also pass it. */
void query_add_filter(struct query *query, struct expr *expr);

/* Each parses the whole of parser->source into the query. False on error. */
bool query_parse_keys(struct query *query, struct expr_parser *parser);
bool query_parse_value(struct query *query, struct expr_parser *parser);
bool query_parse_filter(struct query *query, struct expr_parser *parser);

/* All the inputs that the query depends on, its details aside. */
uint32_t query_inputs(const struct query *query);
