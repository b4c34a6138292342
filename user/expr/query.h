/* A query says which events to keep, how to group them and which value to measure. */
#pragma once

#include "expr/expr.h"

#define QUERY_MAX_KEYS 16

struct query_key {
	char *name; /* as typed */
	struct expr *expr;
};

typedef VEC(struct query_key) query_key_vec;

/* A query owns everything that it points to. A zeroed query counts all events. */
struct query {
	query_key_vec keys;
	query_key_vec details; /* shown for single events, but not grouped by */
	struct expr *value, *filter;
	char *value_name;
	bool has_stack;
	bool lists_events;
	/*
	 * The user wrote the details, as the values of a printf(). Otherwise they are whatever the
	 * source can show at no further cost, and an event may have fewer of them.
	 */
	bool has_typed_details;
	bool names_processes; /* rows that have the key pid get its command line, as a fact */
};

void query_free(struct query *query);

/* Takes ownership of expr. A key that the query already has is not added again. */
void query_add_key(struct query *query, const char *name, struct expr *expr);
/* Adds the keys pid, tid and comm. */
void query_add_thread_keys(struct query *query);
/* Makes the duration the value, unless there is one. */
void query_default_to_duration(struct query *query);
/* Takes ownership of expr, and joins it to the filter with &&. */
void query_add_filter(struct query *query, struct expr *expr);

/* Each parses the whole of parser->source into the query. False on error. */
bool query_parse_keys(struct query *query, struct expr_parser *parser);
bool query_parse_value(struct query *query, struct expr_parser *parser);
bool query_parse_filter(struct query *query, struct expr_parser *parser);

/* INPUT_BIT() of each input that the keys, the value, the filter or typed details read. */
uint32_t query_inputs(const struct query *query);
/* Whether its expressions or its rows need the command lines of processes. */
bool query_reads_cmdline(const struct query *query);
/* Whether any of its expressions has a uaddr(). */
bool query_reads_globals(const struct query *query);
