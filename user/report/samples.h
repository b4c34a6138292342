/*
 * A row has one value for each of its report's sample types. One of them may be the row's count,
 * and one the sum of its values; the others wait in row.samples until they are chosen.
 *
 * Most types are sums, such as CPU time, which add up over time. A level, such as bytes held, is
 * read at one moment, and a later reading replaces it. A source of levels calls
 * report_begin_reading() on its batch's report and then adds the whole reading, at the end of each
 * interval and of the run.
 */
#pragma once

#include "report/report.h"

/* The row's value of that type, or the nearest number that fits. */
int64_t report_sample(const struct report *report, const struct row *row, int type);
/* For the types that are neither the count nor the value. It saturates. */
void row_add_sample(struct row *row, int type, int64_t amount);
/* Whether the row has only samples of other types than the chosen, or a level that fell to 0. */
bool report_hides_row(const struct report *report, uint32_t row);

/* -1 if there is none of that name. */
int report_find_sample_type(const struct report *report, const char *name);
/* Whether there is a type besides those of the count and the value. */
bool report_has_more_samples(const struct report *report);
bool report_has_levels(const struct report *report);

/* Sets every level to zero, and marks the report as one whose levels replace earlier ones. */
void report_begin_reading(struct report *report);

/* Makes the rows' counts and values anew, so that the rows weigh their samples of that type. */
void report_weigh_by(struct report *report, int type);
/* Describes a report as a profile of what it weighs, going by that type's name and unit. */
void report_describe_as_profile(struct report *report);
/* Does both, and returns a copy whose rows are named for the type. dropped_key may be NULL. */
struct report *report_as_profile_of(struct report *report, int type, const char *dropped_key);
/* If one report has weights with fractions and the other only counts, gives both such weights. */
void reports_match_fractions(struct report *a, struct report *b);
/* What --sample-type does. Returns NULL, or the cause of failure, which the caller frees. */
char *report_choose_sample_type(struct report **report, const char *name);
/* The cause for a name that the report lacks. The caller frees it. */
char *report_refuse_sample_type(const struct report *report, const char *name);
