/*
 * Samples and events are taken to arrive at random, so a count of n is uncertain by its square
 * root. Means are compared by their standard errors, and percentiles by the range of buckets that
 * their ranks may fall in.
 */
#include "report/compare.h"

#include <math.h>

#include "report/functions.h"
#include "report/holdings.h"
#include "report/merge.h"
#include "report/namesakes.h"
#include "report/view.h"

#define SIDE_KEY "[run]"
/* Anything that is a smaller share of the new run than this cannot trip --fail-above. */
#define WORST_LEAST_SHARE 0.01
/* With fewer values than this, the standard error of a mean cannot be estimated. */
#define MEAN_LEAST_COUNT 5

const char *const basis_names[BASIS_COUNT] = { "second", "run", "share" };
const char *const figure_names[FIGURE_COUNT] = { "mean", "p50", "p99" };

struct joining {
	const struct report *from;
	struct interner labels;
	u32_vec frames; /* by label */
	struct namesakes *namesakes;
	struct interner builds[SIDE_COUNT]; /* the build ids in each run */
};

static void gather_builds(const struct report *report, struct interner *builds)
{
	for (uint32_t id = 0; id < intern_count(&report->frames); id++) {
		const char *build = report_string(report, report_frame(report, id)->build_id);

		intern(builds, build, strlen(build));
	}
}

/* An offset means the same code only in the same build, and an address of JIT code never does. */
static bool has_lasting_place(const struct joining *joining, const struct report *report,
			      const struct frame *frame)
{
	const char *build = report_string(report, frame->build_id);

	for (int side = 0; side < SIDE_COUNT && *build; side++)
		if (intern_find(&joining->builds[side], build, strlen(build)) == INTERN_NONE)
			return false;
	return frame->kind != FRAME_JIT;
}

static uint32_t name_for_all_unnamed(struct report *report, const struct frame *frame)
{
	const char *file = path_base(report_string(report, frame->module));
	const char *version = strstr(file, ".so") ?: file + strlen(file);
	AUTO_FREE char *name = frame->kind == FRAME_JIT ?
				       xstrdup("[unnamed JIT code]") :
				       xasprintf("[unnamed in %.*s]", (int)(version - file), file);

	return report_add_string(report, name);
}

/*
 * By name, because a library's path and build id change with each release. Only scripts' functions
 * that share a name are told apart, by the ends of their files' paths.
 */
static void map_by_label(void *context, struct report *to, uint32_t id, u32_vec *frames)
{
	struct joining *joining = context;
	struct frame frame = report_import_frame(to, joining->from, id);

	if (!frame.function && !has_lasting_place(joining, to, &frame))
		frame.function = name_for_all_unnamed(to, &frame);
	AUTO_FREE char *label = frame_label(to, &frame);
	const char *file = namesakes_tell_apart(joining->namesakes, to, &frame);
	AUTO_FREE char *key = xasprintf("%d %zu %s%s", !!(frame.flags & FRAME_PLUMBING),
					strlen(file), file, label);
	uint32_t known = intern(&joining->labels, key, strlen(key));

	frame_reduce_to_function(&frame);
	if (known == joining->frames.count)
		vec_push(&joining->frames, report_add_frame(to, &frame));
	vec_push(frames, joining->frames.items[known]);
}

static bool is_not_other(void *context, const struct report *from, uint32_t row)
{
	return !(report_row_id(from, row)->flags & ROW_OTHER);
}

static void join(struct comparison *comparison, bool keeps_plumbing)
{
	struct report *joint = comparison->joint = report_new_like(comparison->reports[SIDE_NEW]);
	struct joining joining = { .namesakes = namesakes_new(comparison->reports[SIDE_BASE],
							      comparison->reports[SIDE_NEW]) };

	for (size_t i = joint->key_names.count; i--;) {
		const char *name = report_string(joint, joint->key_names.items[i]);

		/* Process and thread ids differ in every run. */
		if (streq(name, "pid") || streq(name, "tid") || streq(name, SIDE_KEY) ||
		    i == REPORT_MAX_KEYS - 1 ||
		    report_key_index(comparison->reports[SIDE_BASE], name) < 0)
			vec_remove(&joint->key_names, i);
	}
	vec_push(&joint->key_names, report_add_string(joint, SIDE_KEY));
	for (int side = 0; side < SIDE_COUNT; side++)
		gather_builds(comparison->reports[side], &joining.builds[side]);
	for (int side = SIDE_NEW; side >= SIDE_BASE; side--) {
		joining.from = comparison->reports[side];
		report_merge(joint, joining.from,
			     &(struct merge_options){ .map_frame = map_by_label,
						      .keeps_row = is_not_other,
						      .context = &joining,
						      .drops_slices = true,
						      .adds_levels = true,
						      .drops_plumbing = !keeps_plumbing,
						      .fills_last_key = true,
						      .missing_key = key_integer(side) });
	}
	for (int side = 0; side < SIDE_COUNT; side++)
		interner_free(&joining.builds[side]);
	comparison->namesakes = joining.namesakes;
	interner_free(&joining.labels);
	vec_free(&joining.frames);
}

enum side comparison_side(const struct comparison *comparison, uint32_t row)
{
	const struct report *joint = comparison->joint;

	return report_row_id(joint, row)->keys[joint->key_names.count - 1].bits;
}

static struct change change_between(const double weights[SIDE_COUNT],
				    const double scales[SIDE_COUNT],
				    const double sample_weights[SIDE_COUNT])
{
	/* The amount that both runs would have if nothing had changed. */
	double pooled = (weights[0] + weights[1]) / (1 / scales[0] + 1 / scales[1]);
	double steps = 0; /* the amounts of one sample of each */
	struct change change;

	for (int side = 0; side < SIDE_COUNT; side++) {
		change.amounts[side] = weights[side] * scales[side];
		steps += sample_weights[side] * scales[side];
	}
	/* The half sample is a continuity correction, so that a few samples are no change. */
	change.is_noise = !(fabs(change_delta(change)) - steps / 2 >
			    COMPARE_NOISE_SIGMAS * sqrt(pooled * steps));
	return change;
}

struct change comparison_change(const struct comparison *comparison,
				const double weights[SIDE_COUNT])
{
	return change_between(weights, comparison->scales, comparison->sample_weights);
}

/* Even where a row weighs the sum of its values, each event adds just one to its count. */
static struct change change_of_count(const struct comparison *comparison,
				     const double counts[SIDE_COUNT])
{
	double sample_weights[SIDE_COUNT];

	for (int side = 0; side < SIDE_COUNT; side++)
		sample_weights[side] =
			report_has_trait(comparison->reports[side], TRAIT_WEIGHS_VALUES) ?
				1 :
				comparison->sample_weights[side];
	return change_between(counts, comparison->count_scales, sample_weights);
}

bool comparison_has_rates(const struct comparison *comparison)
{
	for (int side = 0; side < SIDE_COUNT; side++) {
		const struct report *report = comparison->reports[side];

		if (report_lists_threads(report) || !report_has_rates(report) ||
		    !report->duration_ns)
			return false;
	}
	return true;
}

/* Rows of memory state their own errors, which are 0 if they are exact. Negative for other rows. */
static double stated_variance(const struct report *report)
{
	double variance = -1;

	vec_each(&report->rows, row) {
		vec_each(&row->facts, fact) {
			if (!streq(report_string(report, fact->group), FACTS_MEMORY))
				continue;
			bool is_error = streq(report_string(report, fact->name), MEMORY_ERROR);
			double deviation = is_error ? key_to_double(fact->value) / 2 : 0;

			variance = MAX(variance, 0) + deviation * deviation;
		}
	}
	return variance;
}

static double scale_of(enum compare_basis basis, const struct report *report, double total)
{
	if (basis == BASIS_SECOND)
		return NS_PER_S / (double)MAX(report->duration_ns, 1);
	return basis == BASIS_SHARE ? 100 / MAX(total, 1) : 1;
}

static void choose_scales(struct comparison *comparison)
{
	double weights[SIDE_COUNT], counts[SIDE_COUNT] = { 0 };

	for (int side = 0; side < SIDE_COUNT; side++) {
		const struct report *report = comparison->reports[side];

		if (comparison->basis == BASIS_SECOND &&
		    (report_lists_threads(report) || !report_has_rates(report)))
			comparison->basis = BASIS_RUN;
		if (comparison->basis == BASIS_SECOND && !report->duration_ns)
			comparison->basis = BASIS_SHARE;
	}
	for (int side = 0; side < SIDE_COUNT; side++) {
		const struct report *report = comparison->reports[side];
		CLEANUP(health_free) struct health health = report_health(report);
		double weight = weights[side] = report_total_weight(report);

		vec_each(&report->rows, row)
			counts[side] += (double)row->count;
		comparison->scales[side] = scale_of(comparison->basis, report, weight);
		comparison->count_scales[side] = scale_of(comparison->basis, report, counts[side]);
		/* Waits longer than the period are measured, and only the others are sampled. */
		comparison->sample_weights[side] =
			report_has_trait(report, TRAIT_WAITS) && report->period ?
				(double)report->period :
				weight / (double)MAX(health.events, 1);
		if (stated_variance(report) >= 0)
			comparison->sample_weights[side] = stated_variance(report) / MAX(weight, 1);
		/* Every thread is seen, so there is no sampling noise. */
		if (report_lists_threads(report))
			comparison->sample_weights[side] = 0;
	}
	comparison->total = comparison_change(comparison, weights);
	comparison->total_count = change_of_count(comparison, counts);
}

static int compare_changes(struct change a, struct change b)
{
	return ORDER(a.is_noise, b.is_noise) ?: ORDER(fabs(change_delta(b)), fabs(change_delta(a)));
}

/* How much more a total changed than the whole run did. It is near zero for main(). */
static double excess(struct change total, const struct change *whole)
{
	double ratio = whole->amounts[SIDE_BASE] > 0 ?
			       whole->amounts[SIDE_NEW] / whole->amounts[SIDE_BASE] :
			       0;

	return fabs(total.amounts[SIDE_NEW] - ratio * total.amounts[SIDE_BASE]);
}

static int compare_functions(const void *left, const void *right, void *whole)
{
	const struct function_change *a = left, *b = right;
	enum finding finding = function_finding(a);

	if (finding != function_finding(b))
		return ORDER(finding, function_finding(b));
	int by_size = finding == FOUND_IN_TOTAL ?
			      ORDER(excess(b->total, whole), excess(a->total, whole)) :
			      compare_changes(a->self, b->self);

	return by_size ?: ORDER(a->frame, b->frame);
}

static bool is_of_side(void *context, const struct report *joint, uint32_t row)
{
	return report_row_id(joint, row)->keys[joint->key_names.count - 1].bits ==
	       *(const enum side *)context;
}

static void compare_by_function(struct comparison *comparison)
{
	function_weights sides[SIDE_COUNT];

	for (enum side side = 0; side < SIDE_COUNT; side++)
		sides[side] = report_function_weights(comparison->joint, is_of_side, &side);
	for (uint32_t frame = 0; frame < sides[0].count; frame++) {
		const struct function_weight *base = &sides[SIDE_BASE].items[frame];
		const struct function_weight *now = &sides[SIDE_NEW].items[frame];

		if (base->total > 0 || now->total > 0)
			vec_push(&comparison->functions,
				 { frame,
				   comparison_change(comparison,
						     (double[]){ base->self, now->self }),
				   comparison_change(comparison,
						     (double[]){ base->total, now->total }) });
	}
	if (comparison->functions.count)
		qsort_r(comparison->functions.items, comparison->functions.count,
			sizeof(struct function_change), compare_functions, &comparison->total);
	vec_free(&sides[SIDE_BASE]);
	vec_free(&sides[SIDE_NEW]);
}

static struct change compare_means(const struct summary values[SIDE_COUNT])
{
	struct change change = { 0 };
	double variance = 0;

	for (int side = 0; side < SIDE_COUNT; side++) {
		double count = (double)values[side].count, mean = (double)values[side].sum / count;

		change.amounts[side] = mean;
		change.is_noise |= count < MEAN_LEAST_COUNT;
		vec_each(&values[side].buckets, bucket) {
			double middle =
				(double)(bucket_low(bucket->index) + bucket_high(bucket->index)) /
				2;

			variance += (double)bucket->count * (middle - mean) * (middle - mean) /
				    (count * count);
		}
	}
	change.is_noise |= fabs(change_delta(change)) <= COMPARE_NOISE_SIGMAS * sqrt(variance);
	return change;
}

/* The bucket of the value of that rank. It is infinite for a rank outside the values seen. */
static double bucket_at_rank(const struct summary *value, double rank)
{
	double seen = 0;

	if (rank < 0)
		return -INFINITY;
	vec_each(&value->buckets, bucket) {
		seen += (double)bucket->count;
		if (seen >= rank)
			return bucket->index;
	}
	return INFINITY;
}

static struct change compare_percentiles(const struct summary values[SIDE_COUNT],
					 unsigned int percent)
{
	double share = percent / 100.0, low[SIDE_COUNT], high[SIDE_COUNT];
	struct change change;

	for (int side = 0; side < SIDE_COUNT; side++) {
		double rank = share * (double)values[side].count;
		/* The two runs' errors add in quadrature, so each gets half the variance. */
		double margin = COMPARE_NOISE_SIGMAS * sqrt(rank * (1 - share) / 2);

		change.amounts[side] = (double)summary_percentile(&values[side], percent);
		low[side] = bucket_at_rank(&values[side], rank - margin);
		high[side] = bucket_at_rank(&values[side], rank + margin);
	}
	change.is_noise = low[0] <= high[1] && low[1] <= high[0];
	return change;
}

/* The change of its sum if it has values, else of its count. */
static struct change size_of(const struct row_change *row)
{
	struct change size = row->count;

	for (int side = 0; side < SIDE_COUNT; side++)
		if (row->values[side].count)
			size.amounts[side] *=
				(double)row->values[side].sum / (double)row->values[side].count;
	for (int i = 0; i < FIGURE_COUNT && row_change_has_figures(row); i++)
		size.is_noise &= row->figures[i].is_noise;
	return size;
}

static int compare_rows(const void *left, const void *right)
{
	const struct row_change *a = left, *b = right;

	return compare_changes(size_of(a), size_of(b)) ?: ORDER(a->row, b->row);
}

static void compare_by_row(struct comparison *comparison)
{
	const struct report *joint = comparison->joint;
	size_t id_size =
		offsetof(struct row_id, keys) + (joint->key_names.count - 1) * sizeof(struct key);
	CLEANUP(interner_free) struct interner ids = { 0 };

	for (uint32_t row = 0; row < joint->rows.count; row++) {
		enum side side = comparison_side(comparison, row);
		struct row_id id = { 0 };

		memcpy(&id, report_row_id(joint, row), id_size);
		id.stack = id.cut_reason = id.flags = id.waker = id.holder = 0;
		uint32_t index = intern(&ids, &id, id_size);

		if (index >= comparison->rows.count)
			vec_push(&comparison->rows, { .row = row });
		comparison->rows.items[index].count.amounts[side] +=
			(double)joint->rows.items[row].count;
		summary_add(&comparison->rows.items[index].values[side],
			    &joint->rows.items[row].value);
	}
	vec_each(&comparison->rows, row) {
		row->count = change_of_count(comparison, row->count.amounts);
		if (!row_change_has_figures(row))
			continue;
		row->figures[FIGURE_MEAN] = compare_means(row->values);
		row->figures[FIGURE_P50] = compare_percentiles(row->values, 50);
		row->figures[FIGURE_P99] = compare_percentiles(row->values, 99);
	}
	vec_sort(&comparison->rows, compare_rows);
}

struct comparison *comparison_new(const struct report *base, const struct report *now,
				  enum compare_basis basis, bool keeps_plumbing)
{
	struct comparison *comparison = xcalloc(1, sizeof(*comparison));

	*comparison = (struct comparison){ .reports = { base, now }, .basis = basis };
	join(comparison, keeps_plumbing);
	choose_scales(comparison);
	compare_by_function(comparison);
	if (!report_divides_by_stack(now))
		compare_by_row(comparison);
	return comparison;
}

void comparison_free(struct comparison *comparison)
{
	if (!comparison)
		return;
	vec_each(&comparison->rows, row)
		for (int side = 0; side < SIDE_COUNT; side++)
			summary_free(&row->values[side]);
	vec_free(&comparison->rows);
	vec_free(&comparison->functions);
	namesakes_free(comparison->namesakes);
	report_free(comparison->joint);
	free(comparison);
}

char *comparison_function_label(const struct comparison *comparison,
				const struct function_change *function)
{
	const struct frame *frame = report_frame(comparison->joint, function->frame);
	const char *file = namesakes_tell_apart(comparison->namesakes, comparison->joint, frame);
	AUTO_FREE char *label = frame_label(comparison->joint, frame);

	return *file ? xasprintf("%s (%s)", label, file) : take(label);
}

static void offer(struct growth *worst, struct change change, double least_amount,
		  const char *figure, const char *name)
{
	if (change.is_noise || change.amounts[SIDE_NEW] < least_amount ||
	    change_percent(change) <= worst->percent)
		return;
	free(worst->what);
	*worst = (struct growth){ xasprintf("%s (%s)", name, figure), change_percent(change) };
}

struct growth comparison_worst(const struct comparison *comparison)
{
	const struct report *joint = comparison->joint;
	double least = WORST_LEAST_SHARE * comparison->total.amounts[SIDE_NEW];
	double least_count = WORST_LEAST_SHARE * comparison->total_count.amounts[SIDE_NEW];
	struct growth worst = { 0 };

	vec_each(&comparison->rows, row) {
		AUTO_FREE char *name = row_label(joint, report_row_id(joint, row->row),
						 joint->key_names.count - 1);

		offer(&worst, row->count, least_count, "count", name);
		for (int i = 0; i < FIGURE_COUNT && row_change_has_figures(row); i++)
			offer(&worst, row->figures[i], -INFINITY, figure_names[i], name);
	}
	vec_each(&comparison->functions, function) {
		AUTO_FREE char *name = comparison_function_label(comparison, function);

		offer(&worst, function->self, least, "self", name);
		offer(&worst, function->total, least, "total", name);
	}
	offer(&worst, comparison->total, 0, "total", "the run");
	return worst;
}
