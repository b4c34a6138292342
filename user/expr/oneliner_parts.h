/* What the parts of the one-liners' parser share. Private to this folder. */
#pragma once

#include "expr/oneliner.h"

/* The action that is being parsed, for one of its probes. It is the parser's dialect meanwhile. */
struct clause {
	struct expr_dialect dialect;
	const struct expr_dialect *kernel; /* NULL unless the probe is in the kernel */
	struct oneliner *oneliner;
	const struct oneliner_probe *probe;
	struct expr *predicate;
	bool is_in_predicate;
	const struct expr *guard; /* what stands for @timer[KEYS] in the predicate */
	bool is_guarded; /* the predicate reads a timer, so every statement is about a span */
	bool is_printing; /* the last statement made the last job, and that prints */

	/* What the predicate and the statement so far have used. */
	struct timer_use reading;
	bool uses_func, uses_duration;
};

static inline struct clause *clause_of(const struct expr_parser *parser)
{
	return (struct clause *)parser->dialect;
}

/* All of these return false or NULL on error, and leave the message in the parser. */

/* oneliner.c */
bool oneliner_expect(struct expr_parser *parser, const char *token);
bool oneliner_parse_constant(struct expr_parser *parser, int64_t *value);
/* Says that the word which comes next is not supported. */
bool oneliner_refuse(struct expr_parser *parser, const char *advice);
/* The position is at the @. The caller frees the name. */
char *oneliner_parse_map_name(struct expr_parser *parser);
/* For the statement at start. The job has the clause's probe and predicate. */
struct oneliner_job *clause_add_job(struct expr_parser *parser, size_t start);

/* oneliner_probes.c */
bool parse_probe(struct expr_parser *parser, struct oneliner_probe *probe);
/* Such as "tracer func kernel:vfs_read". The caller frees it. */
char *probe_nearest_command(const struct oneliner_probe *probe);

/* oneliner_maps.c; the position is after the name. */
bool parse_map_statement(struct expr_parser *parser, const char *name, size_t start);

/* oneliner_timers.c */
/* Whether what follows a map's name is [KEYS] = nsecs. */
bool timer_is_set_next(const struct expr_parser *parser);
bool parse_timer_setting(struct expr_parser *parser, const char *name, size_t start);
/* The position is at `nsecs`, or in a predicate at the @. */
struct expr *parse_elapsed(struct expr_parser *parser);
struct expr *parse_timer_guard(struct expr_parser *parser);
/* Checks that the predicate can be true only if its timer is set. */
bool check_timer_guard(struct expr_parser *parser, size_t start);
/* The position is after `delete`. */
bool parse_timer_deletion(struct expr_parser *parser, size_t start);
/* Once all is parsed, finds where the timer that each job reads is set. */
bool link_timers(struct expr_parser *parser, struct oneliner *oneliner);
void timer_use_copy(struct timer_use *to, const struct timer_use *from);
void timer_use_free(struct timer_use *use);

/* oneliner_prints.c */
/* The position is after the name of the function. */
bool parse_printf(struct expr_parser *parser, size_t start);
bool parse_join(struct expr_parser *parser, size_t start);
/* A statement of BEGIN, END or interval. */
bool parse_command(struct expr_parser *parser);
/* Once all is parsed, finds the map of each command. */
bool link_commands(struct expr_parser *parser, struct oneliner *oneliner);
