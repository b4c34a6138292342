/*
 * The part of bpftrace's language that maps onto queries. Each of these becomes a job:
 *	PROBE /PREDICATE/ { @map[KEYS] = AGGREGATE; }
 *	PROBE /PREDICATE/ { printf(FORMAT, VALUES); }
 *
 * A timer is a map that holds the time of one probe until another reads it. It makes the jobs of
 * the second probe into spans:
 *	FIRST { @timer[KEYS] = nsecs; }  SECOND /@timer[KEYS]/ { @ = hist(nsecs - @timer[KEYS]); }
 *
 * BEGIN, END and interval: have no events. Their statements are commands for the loader.
 */
#pragma once

#include "expr/print_format.h"
#include "expr/query.h"

#define ONELINER_MAX_JOBS 32

enum probe_kind {
	PROBE_USDT,
	PROBE_PROFILE, /* on the clock, or on another perf event */
	PROBE_ENTRY,
	PROBE_RETURN,
	PROBE_TRACEPOINT,
	PROBE_KERNEL_ENTRY,
	PROBE_KERNEL_RETURN,
	PROBE_BEGIN,
	PROBE_END,
	PROBE_INTERVAL,
};

struct oneliner_probe {
	enum probe_kind kind;
	const char *type; /* as bpftrace spells it in full, such as "kretprobe" */
	char *pattern;
	const char *event; /* of PROBE_PROFILE, as --event names it */
	uint64_t period; /* in events, or for the clock and an interval in nanoseconds */
};

static inline bool probe_is_in_kernel(const struct oneliner_probe *probe)
{
	return probe->kind >= PROBE_TRACEPOINT && probe->kind <= PROBE_KERNEL_RETURN;
}

enum aggregate {
	AGGREGATE_COUNT,
	AGGREGATE_SUM,
	AGGREGATE_AVG,
	AGGREGATE_MIN,
	AGGREGATE_MAX,
	AGGREGATE_STATS,
	AGGREGATE_HIST,
	AGGREGATE_LHIST,
};

struct oneliner_map {
	char *name; /* with its @ */
	enum aggregate aggregate;
	/*
	 * The arguments of lhist(). The number of the bucket is the query's last key: 0 for values
	 * below low, 1 for the first step, and so on.
	 */
	int64_t low, high, step;
	/*
	 * One letter for each key, in the order typed: 'e' for an expression, which is the query's
	 * next key, 'u' for ustack and 'k' for kstack.
	 */
	char shape[QUERY_MAX_KEYS + 1];
	uint64_t frame_limit; /* 0: none */
};

/* One place where a timer is set or read. */
struct timer_use {
	char *name; /* with its @; NULL if there is none */
	struct query match; /* its keys, and where it is set, the predicate */
	size_t at; /* in the program's text */
};

struct oneliner_timer {
	struct oneliner_probe probe;
	struct timer_use set;
};

/* One statement at one probe, or a run of statements that print. */
struct oneliner_job {
	struct oneliner_probe probe;
	struct query query;
	size_t map; /* unless it prints */
	print_format format; /* for the query's details, if it lists events */
	bool uses_func; /* which, unlike `probe`, is a name without the type of probe */
	struct timer_use reading;
	const struct oneliner_timer *timer; /* that it reads, or NULL */
	bool times_calls; /* the two are the entry and the return of a function, in one thread */
};

enum command_kind {
	COMMAND_TEXT,
	COMMAND_TIME, /* the text is a format for strftime() */
	COMMAND_PRINT, /* for these two, it names the map */
	COMMAND_CLEAR,
	COMMAND_EXIT,
};

struct oneliner_command {
	enum command_kind kind;
	enum probe_kind when;
	uint64_t period_ns; /* of an interval */
	char *text;
	size_t at; /* in the program's text */
	size_t map; /* SIZE_MAX for a timer, which shows nothing */
	uint64_t top_count; /* print() shows only the largest; 0: all */
};

struct oneliner {
	VEC(struct oneliner_map) maps;
	VEC(struct oneliner_job) jobs;
	VEC(struct oneliner_timer) timers;
	VEC(struct oneliner_command) commands;
};

/* Knows the names at the kernel's probes. */
struct oneliner_kernel {
	/* The dialect is valid until the next call. On error, returns NULL and sets *problem, which
	 * the caller frees. */
	const struct expr_dialect *(*dialect_at)(struct oneliner_kernel *kernel,
						 const struct oneliner_probe *probe,
						 char **problem);
};

/* kernel may be NULL. Returns false on error, and leaves the message in parser. */
bool oneliner_parse(struct expr_parser *parser, struct oneliner_kernel *kernel,
		    struct oneliner *oneliner);
void oneliner_free(struct oneliner *oneliner);

/* The number of buckets of an lhist() between its bounds. */
static inline int64_t oneliner_lines(const struct oneliner_map *map)
{
	return (int64_t)MIN(((wide_int)map->high - map->low + map->step - 1) / map->step,
			    INT64_MAX);
}
