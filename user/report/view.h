/* What outputs derive from a report: order, totals and the spelling of its parts. */
#pragma once

#include "base/text.h"
#include "report/report.h"

struct health {
	uint64_t events, stacks, stacks_complete;
	counter_vec incomplete; /* by reason, commonest first */
};

/* Largest first. */
void counters_sort(counter_vec *counters);

struct health report_health(const struct report *report);

static inline void health_free(struct health *health)
{
	vec_free(&health->incomplete);
}

/* What a row stands for: the sum of its periods or waits if it has them, otherwise its count. */
double report_weight(const struct report *report, uint32_t row);
double report_total_weight(const struct report *report);
/* Whether probes of that name were removed before the end. */
bool report_is_partial(const struct report *report, uint32_t name);
bool report_is_of(const struct report *report, const char *command);
bool report_is_profile(const struct report *report);
/* Off-CPU time, wall time or locks: rows weigh their nanoseconds, and not their count. */
bool report_is_of_waits(const struct report *report);
/* A dump or crashes: each row is a thread at one moment. */
bool report_is_of_threads(const struct report *report);
bool report_is_in_ns(const struct report *report);
bool report_has_stacks(const struct report *report);

/* Row indexes, largest first. */
u32_vec report_sorted_rows(const struct report *report);

extern const char *const frame_kind_names[FRAME_KIND_COUNT];
/* The kind of an interpreted frame is called by its language. */
const char *frame_kind_name(const struct report *report, const struct frame *frame);
/* The function's name, or module+0xOFFSET. The caller frees it. */
char *frame_label(const struct report *report, const struct frame *frame);

/* Such as "profile of pid 42 (server), 10.0 s". The caller frees it. */
char *report_title(const struct report *report);
/* A row's name and its first key_count keys, as NAME  KEY=VALUE. The caller frees it. */
char *row_label(const struct report *report, const struct row_id *id, size_t key_count);
/* What stands for a row in a graph of stacks when it has no frames. */
const char *row_stand_in(const struct report *report, const struct row_id *id);

double key_to_double(struct key key);
/* The key as plain text. It may be in buffer. */
const char *key_text(const struct report *report, struct key key, struct short_text *buffer);
