/*
 * How a source describes its reports. Formats work from this description alone, and never ask which
 * command made a report. A source of held memory, for example, would have this in its `struct
 * source`:
 *
 *   .declaration = {
 *           .layout = LAYOUT_PROFILE,
 *           .traits = TRAIT_WEIGHS_VALUES,
 *           .noun = "object",
 *           .count = { "inuse_objects", .is_level = true },
 *           .value = { "inuse_space", UNIT_BYTES, .is_level = true },
 *           .more = { { "alloc_objects" }, { "alloc_space", UNIT_BYTES } },
 *   },
 */
#pragma once

#include "report/report.h"

#define DECLARATION_MAX_MORE 6

struct declared_type {
	const char *name;
	const char *unit; /* NULL is UNIT_COUNT */
	bool is_level;
};

struct declaration {
	enum report_layout layout;
	uint32_t traits;
	const char *title; /* such as "wall profile"; NULL is the command's name */
	const char *noun; /* what a row counts, in the singular; NULL is "event" */
	const char *caption; /* follows the total, as in "3 s of waiting"; may be NULL */
	struct declared_type count; /* of row.count */
	struct declared_type value; /* of row.value; if unnamed, that of --hist, if any */
	struct declared_type more[DECLARATION_MAX_MORE]; /* from index 2, for row_add_sample() */
};

/* Replaces any earlier declaration. The report's other labels must have been set. */
void report_declare(struct report *report, const struct declaration *declaration);

/* Appends a sample type, and returns its index. */
int report_add_sample_type(struct report *report, struct declared_type type);
/* Sets labels.unit, which is the older spelling of the unit of the rows' values. */
void report_label_unit(struct report *report);

/* As files spell them. The name of a trait is at the index of its bit. */
extern const char *const layout_names[LAYOUT_COUNT], *const trait_names[TRAIT_COUNT];
/* A layout from a later release is shown as a table, and such a trait is 0. */
enum report_layout layout_named(const char *name);
uint32_t trait_named(const char *name);
