/* What formats derive from a report: weights, order, totals, and labels for its parts. */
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

/* The share of the target's CPU time that tracing took. Negative if the report does not say. */
double report_overhead_percent(const struct report *report);

/* How much a row matters: the sum of its values under TRAIT_WEIGHS_VALUES, otherwise its count. */
double report_weight(const struct report *report, uint32_t row);
double report_total_weight(const struct report *report);
/* Whether probes of that name were removed before the end. */
bool report_is_partial(const struct report *report, uint32_t name);

static inline bool report_has_trait(const struct report *report, enum report_trait trait)
{
	return report->traits & trait;
}

/* Whether a row's name tells anything. In a profile it only repeats what was sampled. */
static inline bool report_names_rows(const struct report *report)
{
	return report->layout != LAYOUT_PROFILE;
}

/* Whether each row is one thread at one moment, so that nothing was sampled or added up. */
static inline bool report_lists_threads(const struct report *report)
{
	return report->layout == LAYOUT_THREADS || report->layout == LAYOUT_DEATHS;
}

/* Whether the report's point is how its total divides among stacks. */
static inline bool report_divides_by_stack(const struct report *report)
{
	return report->layout == LAYOUT_PROFILE || report->layout == LAYOUT_LOCKS;
}

/* The sample type that report_weight() gives, or -1 if the report has none. */
int report_weight_index(const struct report *report);
/* Both are UNIT_COUNT if there is no such type. */
const char *report_value_unit(const struct report *report);
const char *report_weight_unit(const struct report *report);
/* Whether the rows' values are in nanoseconds. */
bool report_is_in_ns(const struct report *report);
/* False if the weight is a level or the report is of one moment: an amount a second is nonsense. */
bool report_has_rates(const struct report *report);
/* A number in one of the UNIT_ units, for people: 1.25 ms, 3.50 MiB, 1,200. */
struct short_text format_amount(const char *unit, wide_int amount);
/* What the line of health counts, in the singular. */
const char *report_health_noun(const struct report *report);
bool report_has_stacks(const struct report *report);

/* Row indexes, largest first. Rows that only have samples of other types are left out. */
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
/* The name of the made-up frame that a row without frames gets in a flame graph. */
const char *row_stand_in(const struct report *report, const struct row_id *id);

double key_to_double(struct key key);
/* The key as plain text. The result may point into buffer. */
const char *key_text(const struct report *report, struct key key, struct short_text *buffer);
