/*
 * Our own files carry their declaration in comments. For another tool's, it follows from the names
 * and units of the sample types.
 *
 * A file can be the difference between two profiles, and then has negative values, which no share
 * or flame graph can show. Each type is split in two: NAME keeps the increases, and NAME_decrease
 * gets the sizes of the decreases.
 */
#include "format/pprof/types.h"

#include "base/parse.h"
#include "format/json/json.h"
#include "format/pprof/pprof.h"
#include "legacy/legacy.h"
#include "report/declare.h"
#include "report/samples.h"
#include "report/view.h"

#define DECREASE_SUFFIX "_decrease"

void pprof_types_add(struct pprof_types *types, const char *name, const char *unit)
{
	/* A profile that covers a length of time holds changes, even of what is in use. */
	bool is_level = !types->report->duration_ns &&
			(after_prefix(name, "inuse_") || after_prefix(name, "goroutine"));

	report_add_sample_type(types->report, (struct declared_type){ name, unit, is_level });
}

void pprof_types_read_comment(struct pprof_types *types, const char *comment)
{
	struct report *report = types->report;
	const char *ours = after_prefix(comment, PPROF_COMMENT_PREFIX);
	const char *text = ours ? strstr(ours, ": ") : NULL;

	if (!text)
		return;
	AUTO_FREE char *name = xstrndup(ours, text - ours);

	text += 2;
	for (size_t i = 0; i < REPORT_LABEL_COUNT; i++)
		if (streq(name, json_label_names[i]))
			report->labels.all[i] = report_add_string(report, text);
	if (streq(name, "note")) {
		report_add_note(report, "%s", text);
	} else if (streq(name, "lost")) {
		if (parse_unsigned(text, 0, UINT64_MAX, &report->lost))
			report_add_note(report, "the file's count of lost events is damaged");
	} else if (streq(name, "layout")) {
		report->layout = layout_named(text);
		types->has_layout = true;
	} else if (streq(name, "trait")) {
		report->traits |= trait_named(text);
	} else if (streq(name, "level") && report_find_sample_type(report, text) >= 0) {
		report->sample_types.items[report_find_sample_type(report, text)].is_level = true;
	}
}

static const char *name_of(const struct report *report, int type)
{
	return report_string(report, report->sample_types.items[type].name);
}

/* pprof takes the last type if the file names no default. */
static int usual_type(const struct pprof_types *types)
{
	int type = report_find_sample_type(types->report, types->usual);

	return type < 0 ? (int)types->report->sample_types.count - 1 : type;
}

static bool keeps_our_declaration(const struct pprof_types *types)
{
	return types->report->labels.command && !types->wanted;
}

/* The file itself has the right sample types, so those are not taken from the model. */
static void declare_older_file(struct report *report)
{
	CLEANUP(report_free_at) struct report *model = report_new_like(report);

	legacy_declare(model);
	report->layout = model->layout;
	report->traits = model->traits;
	report->labels.title = report_import_string(report, model, model->labels.title);
	report->labels.noun = report_import_string(report, model, model->labels.noun);
	report->labels.caption = report_import_string(report, model, model->labels.caption);
}

char *pprof_types_begin(struct pprof_types *types)
{
	struct report *report = types->report;

	if (report->sample_types.count > REPORT_MAX_SAMPLE_TYPES / 2)
		return xasprintf("it has %zu sample types, and tracer reads at most %d",
				 report->sample_types.count, REPORT_MAX_SAMPLE_TYPES / 2);
	const char *name = types->wanted ?: name_of(report, usual_type(types));

	if (!keeps_our_declaration(types)) {
		report->layout = LAYOUT_PROFILE;
		report->labels.event =
			streq(name, "cpu") ? report_add_string(report, "cpu-clock") : 0;
	} else if (!types->has_layout) {
		declare_older_file(report);
	}
	types->row_name = report->labels.event ?: report_add_string(report, name);
	if (types->period_type && streq(types->period_type, name))
		report->period = types->period;
	return NULL;
}

static bool has_negative(const struct report *report)
{
	vec_each(&report->rows, row)
		vec_each(&row->samples, sample)
			if (*sample < 0)
				return true;
	return false;
}

static void split_decreases(struct report *report)
{
	int count = (int)report->sample_types.count;

	for (int type = 0; type < count; type++) {
		AUTO_FREE char *name = xasprintf("%s" DECREASE_SUFFIX, name_of(report, type));
		const char *unit = report_string(report, report->sample_types.items[type].unit);

		report->sample_types.items[type].is_level = false;
		report_add_sample_type(report, (struct declared_type){ name, .unit = unit });
		vec_each(&report->rows, row) {
			int64_t sample = report_sample(report, row, type);

			if (sample >= 0)
				continue;
			row->samples.items[type] = 0;
			row_add_sample(row, count + type,
				       sample == INT64_MIN ? INT64_MAX : -sample);
		}
	}
}

static struct short_text total_of(const struct report *report, int type)
{
	wide_int total = 0;

	vec_each(&report->rows, row)
		total += report_sample(report, row, type);
	return format_amount(report_string(report, report->sample_types.items[type].unit), total);
}

static void note_difference(struct report *report, int chosen)
{
	int half = (int)report->sample_types.count / 2,
	    rise = chosen < half ? chosen : chosen - half, fall = rise + half;

	report_add_note(
		report,
		"this file is the difference between two profiles: %s rose by %s in some "
		"stacks, and fell by %s in others; --sample-type %s shows the first, and %s "
		"the second",
		name_of(report, rise), total_of(report, rise).text, total_of(report, fall).text,
		name_of(report, rise), name_of(report, fall));
}

/* A table shows histograms, which pprof cannot hold, so only its counts are kept. */
static void keep_only_counts(struct report *report)
{
	if (report->sample_types.count > 1)
		report_add_note(report,
				"pprof holds no histograms, so these are only counts; "
				"--sample-type '%s' shows the sums",
				name_of(report, 1));
	report->sample_types.count = 1;
	report->labels.value_name = report->labels.unit = 0;
	vec_each(&report->rows, row)
		row->samples.count = MIN(row->samples.count, 1);
}

static bool has_too_large_counts(const struct report *report)
{
	uint64_t total = 0;

	vec_each(&report->rows, row)
		if ((total += row->count) >= ROW_MAX_COUNT - 1)
			return true;
	return false;
}

char *pprof_types_finish(struct pprof_types *types)
{
	struct report *report = types->report;
	int chosen = usual_type(types);

	if (keeps_our_declaration(types) && !report_divides_by_stack(report)) {
		keep_only_counts(report);
		chosen = 0;
	}
	bool is_difference = has_negative(report);

	if (is_difference)
		split_decreases(report);
	if (types->wanted && (chosen = report_find_sample_type(report, types->wanted)) < 0)
		return report_refuse_sample_type(report, types->wanted);
	if (is_difference)
		note_difference(report, chosen);
	report_weigh_by(report, chosen);
	if (!keeps_our_declaration(types))
		report_describe_as_profile(report);
	report->has_reading = report_has_levels(report);
	return has_too_large_counts(report) ? xstrdup("its counts are too large") : NULL;
}
