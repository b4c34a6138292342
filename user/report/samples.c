#include "report/samples.h"

#include "report/declare.h"
#include "report/holdings.h"
#include "report/merge.h"
#include "report/view.h"

static int64_t saturate(wide_int value)
{
	return (int64_t)MAX(MIN(value, INT64_MAX), INT64_MIN);
}

int64_t report_sample(const struct report *report, const struct row *row, int type)
{
	if (type == report->count_index)
		return saturate(row->count);
	if (type == report->value_index)
		return saturate(row->value.sum);
	return (size_t)type < row->samples.count ? row->samples.items[type] : 0;
}

void row_add_sample(struct row *row, int type, int64_t amount)
{
	if (!amount)
		return;
	vec_extend(&row->samples, (size_t)type + 1);
	row->samples.items[type] = saturate((wide_int)row->samples.items[type] + amount);
}

bool report_hides_row(const struct report *report, uint32_t index)
{
	const struct row *row = &report->rows.items[index];

	return !row->count && !row->value.count && (row->samples.count || report->has_reading);
}

static const char *type_name(const struct report *report, int type)
{
	return report_string(report, report->sample_types.items[type].name);
}

static bool is_count(const struct report *report, int type)
{
	return streq(report_string(report, report->sample_types.items[type].unit), UNIT_COUNT);
}

int report_find_sample_type(const struct report *report, const char *name)
{
	int type = (int)report->sample_types.count - 1;

	while (type >= 0 && !streq(type_name(report, type), name))
		type--;
	return type;
}

bool report_has_more_samples(const struct report *report)
{
	return (int)report->sample_types.count >
	       (report->count_index >= 0) + (report->value_index >= 0);
}

bool report_has_levels(const struct report *report)
{
	vec_each(&report->sample_types, type)
		if (type->is_level)
			return true;
	return false;
}

static void clear_sample(const struct report *report, struct row *row, int type)
{
	if (type == report->value_index) {
		summary_free(&row->value);
		row->value = (struct summary){ 0 };
	}
	/* Without a type of its own, the count is derived from the value. */
	if (type == (report->count_index < 0 ? report->value_index : report->count_index))
		row->count = row->slices.count = 0;
	if ((size_t)type < row->samples.count)
		row->samples.items[type] = 0;
}

void report_begin_reading(struct report *report)
{
	report->has_reading = true;
	report_drop_facts(report, FACTS_MEMORY);
	for (int type = 0; type < (int)report->sample_types.count; type++)
		if (report->sample_types.items[type].is_level)
			vec_each(&report->rows, row)
				clear_sample(report, row, type);
}

/* The single values are not known, so all are taken to be as near their mean as can be. */
static void spread_evenly(struct summary *value, uint64_t count, uint64_t sum)
{
	struct bucket storage;
	struct summary lower = summary_of(sum / count, count - sum % count, &storage);

	summary_add(value, &lower);
	struct summary higher = summary_of(sum / count + 1, sum % count, &storage);

	summary_add(value, &higher);
}

/* 0 for the type -1, and for a negative sample, which no graph could show. */
static uint64_t take_sample(struct row *row, int type)
{
	if ((size_t)type >= row->samples.count || row->samples.items[type] < 0)
		return 0;
	uint64_t amount = row->samples.items[type];

	row->samples.items[type] = 0;
	return amount;
}

/* Moves the count and the sum of values to row.samples. */
static void put_samples_back(const struct report *report, struct row *row)
{
	const int types[] = { report->count_index, report->value_index };

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (types[i] >= 0)
			row_add_sample(row, types[i], report_sample(report, row, types[i]));
	summary_free(&row->value);
	row->value = (struct summary){ 0 };
}

/*
 * By pprof's custom, an amount follows the count of its events: samples and cpu, or inuse_objects
 * and inuse_space. A count that follows "samples" is such an amount too, as of cache misses.
 */
static bool is_amount(const struct report *report, int type)
{
	return !is_count(report, type) || (type && is_count(report, type - 1) &&
					   has_suffix(type_name(report, type - 1), "samples"));
}

void report_weigh_by(struct report *report, int type)
{
	int value_index = is_amount(report, type) ? type : -1;
	int count_index = type - (value_index >= 0);

	while (count_index >= 0 && !is_count(report, count_index))
		count_index--;
	vec_each(&report->rows, row) {
		put_samples_back(report, row);
		uint64_t sum = take_sample(row, value_index);
		uint64_t count = count_index < 0 && report->period ? sum / report->period :
								     take_sample(row, count_index);

		row->count = MIN(MAX(count, sum > 0), ROW_MAX_COUNT - 1);
		if (row->count && value_index >= 0)
			spread_evenly(&row->value, row->count, sum);
		if (count_index < 0 || count_index != report->count_index)
			vec_free(&row->slices);
		if (value_index != report->value_index)
			vec_free(&row->slice_sums);
		while (row->samples.count && !*vec_last(&row->samples))
			row->samples.count--;
		if (!row->samples.count)
			vec_free(&row->samples);
	}
	report->count_index = count_index;
	report->value_index = value_index;
	report->traits &= ~TRAIT_WEIGHS_VALUES;
	report->traits |= value_index >= 0 ? TRAIT_WEIGHS_VALUES : 0;
}

/* "inuse_objects" counts objects. */
static const char *noun_of_counts(const char *name)
{
	static const char *const nouns[] = { "object", "contention", "call", "event", "thread" };

	for (size_t i = 0; i < ARRAY_SIZE(nouns); i++)
		if (strstr(name, nouns[i]))
			return nouns[i];
	return "sample";
}

void report_describe_as_profile(struct report *report)
{
	const char *name = type_name(report, report_weight_index(report));
	const char *counts = report->count_index < 0 ? "" : type_name(report, report->count_index);
	bool is_time = streq(report_weight_unit(report), UNIT_NANOSECONDS);
	bool is_wall = is_time && streq(name, "wall");
	bool is_off_cpu = is_time && (streq(name, "off_cpu") || streq(name, "delay"));
	bool is_sampled =
		!is_wall && !is_off_cpu && (has_suffix(counts, "samples") || streq(name, "cpu"));
	const char *mode = is_wall ? "wall" : is_off_cpu ? "offcpu" : is_sampled ? "cpu" : NULL;

	report->layout = LAYOUT_PROFILE;
	report->traits = (report->traits & TRAIT_WEIGHS_VALUES) | (is_sampled ? TRAIT_SAMPLED : 0) |
			 (is_wall || is_off_cpu ? TRAIT_WAITS : 0);
	report->labels = (union report_labels){
		.command = report_add_string(report, "profile"),
		.target = report->labels.target,
		.mode = report_add_string(report, mode),
		.event = report_add_string(report, streq(name, "cpu") ? "cpu-clock" : name),
		.noun = report_add_string(report, noun_of_counts(counts)),
	};
	if (is_wall || is_off_cpu) {
		report->labels.title =
			report_add_string(report, is_wall ? "wall profile" : "offcpu profile");
		report->labels.caption =
			report_add_string(report, is_wall ? CAPTION_WALL : CAPTION_WAITING);
	}
	report_label_unit(report);
}

char *report_refuse_sample_type(const struct report *report, const char *name)
{
	char *problem = xasprintf("it has no sample type %s; use", name);

	for (int type = 0; type < (int)report->sample_types.count; type++) {
		AUTO_FREE char *before = problem;

		problem = xasprintf("%s%s %s", before, type ? " or" : "", type_name(report, type));
	}
	return problem;
}

struct report *report_as_profile_of(struct report *report, int type, const char *dropped_key)
{
	report_drop_facts(report, FACTS_MEMORY);
	report_weigh_by(report, type);
	report_describe_as_profile(report);
	struct report *renamed = report_new_like(report);

	if (dropped_key)
		vec_remove(&renamed->key_names, report_key_index(report, dropped_key));
	report_merge(
		renamed, report,
		&(struct merge_options){ .name = report_string(report, report->labels.event) });
	return renamed;
}

char *report_choose_sample_type(struct report **report, const char *name)
{
	struct report *old = *report;
	int type = report_find_sample_type(old, name);

	if (type < 0)
		return report_refuse_sample_type(old, name);
	if (type == report_weight_index(old))
		return NULL;
	/* Outside profiles, the count and the value are both on show, and keep their histograms. */
	if (old->layout != LAYOUT_PROFILE &&
	    (type == old->count_index || type == old->value_index)) {
		old->traits = (old->traits ^ TRAIT_WEIGHS_VALUES) & ~TRAIT_WAITS;
		return NULL;
	}
	old->period = 0;
	*report = report_as_profile_of(old, type, NULL);
	report_free(old);
	return NULL;
}

static void count_in_billionths(struct report *report, const struct report *model)
{
	if (!streq(report_weight_unit(model), UNIT_BILLIONTHS) || model->sample_types.count != 1 ||
	    report->layout != LAYOUT_PROFILE || report->sample_types.count != 1 ||
	    report->count_index)
		return;
	report->sample_types.count = 0;
	report->value_index = report_add_sample_type(
		report, (struct declared_type){ type_name(model, 0), .unit = UNIT_BILLIONTHS });
	report->count_index = -1;
	report->period = NS_PER_S;
	report->traits |= TRAIT_WEIGHS_VALUES;
	report_describe_as_profile(report);
	vec_each(&report->rows, row) {
		struct bucket storage;
		struct summary value = summary_of(NS_PER_S, row->count, &storage);

		summary_add(&row->value, &value);
	}
}

void reports_match_fractions(struct report *a, struct report *b)
{
	count_in_billionths(a, b);
	count_in_billionths(b, a);
}
