/* What grew and what shrank between two runs, and which of it is more than chance. */
#pragma once

#include "report/report.h"

/* A change within this many standard errors is noise. */
#define COMPARE_NOISE_SIGMAS 3

enum compare_basis {
	BASIS_SECOND, /* amounts a second */
	BASIS_RUN, /* amounts in all */
	BASIS_SHARE, /* percent of each run's total */
	BASIS_COUNT,
};

enum side {
	SIDE_BASE,
	SIDE_NEW,
	SIDE_COUNT,
};

struct change {
	double amounts[SIDE_COUNT];
	bool is_noise;
};

struct function_change {
	uint32_t frame; /* in the joint report */
	struct change self, total;
};

/* Where a function changed beyond noise. A change in its self weight is listed first. */
enum finding {
	FOUND_IN_SELF,
	FOUND_IN_TOTAL,
	FOUND_NOTHING,
	FINDING_COUNT,
};

enum figure {
	FIGURE_MEAN,
	FIGURE_P50,
	FIGURE_P99,
	FIGURE_COUNT,
};

struct row_change {
	uint32_t row; /* in the joint report, for its name and keys */
	struct change count;
	struct summary values[SIDE_COUNT];
	struct change figures[FIGURE_COUNT]; /* see row_change_has_figures() */
};

struct comparison {
	const struct report *reports[SIDE_COUNT];
	enum compare_basis basis;
	double scales[SIDE_COUNT]; /* turn weights into amounts */
	double sample_weights[SIDE_COUNT]; /* what one sample weighs */
	double count_scales[SIDE_COUNT]; /* turn rows' counts into amounts, whatever rows weigh */

	/* Both runs in one report, with one frame a function. A row's last key is its enum side. */
	struct report *joint;
	struct namesakes *namesakes;
	struct change total, total_count;
	/* In both lists, changes beyond noise come first, and then the largest. */
	VEC(struct function_change) functions;
	VEC(struct row_change) rows; /* none for profiles */
};

/* The reports must outlive it. BASIS_SECOND becomes another basis if a run has no rates. */
struct comparison *comparison_new(const struct report *base, const struct report *now,
				  enum compare_basis basis, bool keeps_plumbing);
void comparison_free(struct comparison *comparison);
DEFINE_CLEANUP(struct comparison *, comparison_free)

/* Whether the runs can be compared by BASIS_SECOND. */
bool comparison_has_rates(const struct comparison *comparison);
/* Which run a row of the joint report is of. */
enum side comparison_side(const struct comparison *comparison, uint32_t row);
/* The change between two weights. */
struct change comparison_change(const struct comparison *comparison,
				const double weights[SIDE_COUNT]);

/* Its name, with its file if another has that name too. The caller frees it. */
char *comparison_function_label(const struct comparison *comparison,
				const struct function_change *function);

/* What grew most, as a percentage of itself, beyond noise. what is NULL if nothing grew. */
struct growth {
	char *what; /* the caller frees it */
	double percent;
};

struct growth comparison_worst(const struct comparison *comparison);

extern const char *const basis_names[BASIS_COUNT], *const figure_names[FIGURE_COUNT];

static inline double change_delta(struct change change)
{
	return change.amounts[SIDE_NEW] - change.amounts[SIDE_BASE];
}

/* It is infinite if the base had none. */
static inline double change_percent(struct change change)
{
	double delta = change_delta(change);

	return delta ? 100 * delta / __builtin_fabs(change.amounts[SIDE_BASE]) : 0;
}

static inline enum finding function_finding(const struct function_change *function)
{
	if (!function->self.is_noise)
		return FOUND_IN_SELF;
	return function->total.is_noise ? FOUND_NOTHING : FOUND_IN_TOTAL;
}

static inline bool row_change_has_figures(const struct row_change *row)
{
	return row->values[SIDE_BASE].count && row->values[SIDE_NEW].count;
}
