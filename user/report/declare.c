#include "report/declare.h"

#include "report/view.h"

const char *const layout_names[LAYOUT_COUNT] = { "table", "profile", "locks", "threads", "deaths" };
const char *const trait_names[TRAIT_COUNT] = { "weighs_values", "sampled", "waits",
					       "instant",	"errors",  "deadlocks" };

enum report_layout layout_named(const char *name)
{
	for (enum report_layout layout = 0; layout < LAYOUT_COUNT; layout++)
		if (streq(name, layout_names[layout]))
			return layout;
	return LAYOUT_TABLE;
}

uint32_t trait_named(const char *name)
{
	for (int bit = 0; bit < TRAIT_COUNT; bit++)
		if (streq(name, trait_names[bit]))
			return 1U << bit;
	return 0;
}

int report_add_sample_type(struct report *report, struct declared_type type)
{
	vec_push(&report->sample_types,
		 { report_add_string(report, type.name),
		   report_add_string(report, type.unit ?: UNIT_COUNT), type.is_level });
	return (int)report->sample_types.count - 1;
}

void report_label_unit(struct report *report)
{
	const char *unit = report_value_unit(report);

	if (streq(unit, UNIT_NANOSECONDS))
		unit = "ns";
	else if (streq(unit, UNIT_COUNT))
		unit = report->layout == LAYOUT_PROFILE && report->value_index >= 0 ? "events" : "";
	report->labels.unit = report_add_string(report, unit);
}

static struct declared_type type_of_hist(const struct report *report)
{
	const char *unit = report_string(report, report->labels.unit);

	if (streq(unit, "ns"))
		unit = UNIT_NANOSECONDS;
	return (struct declared_type){ report_string(report, report->labels.value_name),
				       .unit = *unit && !streq(unit, "events") ? unit : NULL };
}

void report_declare(struct report *report, const struct declaration *declaration)
{
	report->layout = declaration->layout;
	report->traits = declaration->traits;
	report->labels.title = report_add_string(report, declaration->title);
	report->labels.noun = report_add_string(report, declaration->noun ?: "event");
	report->labels.caption = report_add_string(report, declaration->caption);
	report->sample_types.count = 0;
	report->count_index = report_add_sample_type(report, declaration->count);
	report->value_index = -1;
	if (declaration->value.name)
		report->value_index = report_add_sample_type(report, declaration->value);
	else if (report->labels.value_name)
		report->value_index = report_add_sample_type(report, type_of_hist(report));
	for (size_t i = 0; i < DECLARATION_MAX_MORE && declaration->more[i].name; i++)
		report_add_sample_type(report, declaration->more[i]);
	report_label_unit(report);
}
