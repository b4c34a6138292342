#include "report/view.h"

#include <inttypes.h>

#include "report/samples.h"

static int compare_counters(const void *left, const void *right)
{
	const struct counter *a = left, *b = right;

	return ORDER(b->count, a->count);
}

void counters_sort(counter_vec *counters)
{
	vec_sort(counters, compare_counters);
}

struct health report_health(const struct report *report)
{
	struct health health = { 0 };

	for (uint32_t row = 0; row < report->rows.count; row++) {
		const struct row_id *id = report_row_id(report, row);
		uint64_t count = report->rows.items[row].count;

		/* The events of a dump are its threads. */
		health.events += id->flags & ROW_TASKS ? 0 : count;
		if (!(id->flags & ROW_HAS_STACK))
			continue;
		health.stacks += count;
		if (id->cut_reason)
			counters_add(&health.incomplete, id->cut_reason, count);
		else
			health.stacks_complete += count;
	}
	counters_sort(&health.incomplete);
	return health;
}

double report_overhead_percent(const struct report *report)
{
	uint64_t cpu_ns = report_counter(report, REPORT_TARGET_CPU_NS);
	uint64_t spent_ns = report_counter(report, REPORT_OVERHEAD_NS);

	/* The time of traps is an estimate, and can exceed the whole. */
	return cpu_ns ? 100 * (double)MIN(spent_ns, cpu_ns) / (double)cpu_ns : -1;
}

bool report_is_partial(const struct report *report, uint32_t name)
{
	vec_each(&report->counters, counter) {
		const char *detached =
			after_prefix(report_string(report, counter->name), REPORT_DETACHED ":");

		if (detached && streq(detached, report_string(report, name)))
			return true;
	}
	return false;
}

int report_weight_index(const struct report *report)
{
	return report_has_trait(report, TRAIT_WEIGHS_VALUES) && report->value_index >= 0 ?
		       report->value_index :
		       report->count_index;
}

static const char *unit_of(const struct report *report, int type)
{
	return type < 0 ? UNIT_COUNT : report_string(report, report->sample_types.items[type].unit);
}

const char *report_value_unit(const struct report *report)
{
	return unit_of(report, report->value_index);
}

const char *report_weight_unit(const struct report *report)
{
	return unit_of(report, report_weight_index(report));
}

bool report_has_rates(const struct report *report)
{
	int type = report_weight_index(report);

	return !report_has_trait(report, TRAIT_INSTANT) &&
	       !(type >= 0 && report->sample_types.items[type].is_level);
}

struct short_text format_amount(const char *unit, wide_int amount)
{
	if (streq(unit, UNIT_NANOSECONDS))
		return format_duration(amount);
	if (streq(unit, UNIT_BILLIONTHS))
		return format_billionths(amount);
	return streq(unit, UNIT_BYTES) ? format_bytes(amount) : format_count(amount);
}

/* A table or a list of locks can mix calls, hits and waits of several kinds. */
const char *report_health_noun(const struct report *report)
{
	bool is_mixed = report->layout == LAYOUT_TABLE || report->layout == LAYOUT_LOCKS;

	return is_mixed || !report->labels.noun ? "event" :
						  report_string(report, report->labels.noun);
}

bool report_has_stacks(const struct report *report)
{
	return intern_count(&report->stacks) > 1;
}

bool report_is_in_ns(const struct report *report)
{
	return streq(report_value_unit(report), UNIT_NANOSECONDS);
}

double report_weight(const struct report *report, uint32_t index)
{
	const struct row *row = &report->rows.items[index];

	return report_has_trait(report, TRAIT_WEIGHS_VALUES) && row->value.count ?
		       (double)row->value.sum :
		       (double)row->count;
}

double report_total_weight(const struct report *report)
{
	double total = 0;

	for (uint32_t row = 0; row < report->rows.count; row++)
		total += report_weight(report, row);
	return total;
}

struct ranked_row {
	double weight;
	uint32_t row;
};

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked_row *a = left, *b = right;

	return ORDER(b->weight, a->weight) ?: ORDER(a->row, b->row);
}

u32_vec report_sorted_rows(const struct report *report)
{
	VEC(struct ranked_row) ranked = { 0 };
	u32_vec rows = { 0 };

	for (uint32_t row = 0; row < report->rows.count; row++)
		if (!report_hides_row(report, row))
			vec_push(&ranked, { report_weight(report, row), row });
	vec_sort(&ranked, compare_ranked);
	vec_each(&ranked, entry)
		vec_push(&rows, entry->row);
	vec_free(&ranked);
	return rows;
}

const char *const frame_kind_names[FRAME_KIND_COUNT] = { "native", "kernel", "jit", "interpreted" };

const char *frame_kind_name(const struct report *report, const struct frame *frame)
{
	return frame->kind == FRAME_INTERPRETED && frame->language ?
		       report_string(report, frame->language) :
		       frame_kind_names[frame->kind];
}

char *frame_label(const struct report *report, const struct frame *frame)
{
	if (frame->function)
		return xstrdup(report_string(report, frame->function));
	return xasprintf("%s+0x%" PRIx64, path_base(report_string(report, frame->module)),
			 frame->file_offset);
}

char *report_title(const struct report *report)
{
	bool has_length = report->duration_ns && !report_has_trait(report, TRAIT_INSTANT);

	return xasprintf("%s of %s%s%s",
			 report_string(report, report->labels.title ?: report->labels.command),
			 report_string(report, report->labels.target), has_length ? ", " : "",
			 has_length ? format_duration(report->duration_ns).text : "");
}

char *row_label(const struct report *report, const struct row_id *id, size_t key_count)
{
	char *label = xstrdup(report_string(report, id->name));
	struct short_text buffer;

	for (size_t i = 0; i < key_count && !(id->flags & ROW_OTHER); i++) {
		AUTO_FREE char *before = label;

		label = xasprintf("%s  %s=%s", before,
				  report_string(report, report->key_names.items[i]),
				  key_text(report, id->keys[i], &buffer));
	}
	return label;
}

const char *row_stand_in(const struct report *report, const struct row_id *id)
{
	return report_divides_by_stack(report) && !(id->flags & ROW_OTHER) ?
		       "[no stack]" :
		       report_string(report, id->name);
}

double key_to_double(struct key key)
{
	double value;

	memcpy(&value, &key.bits, sizeof(value));
	return value;
}

const char *key_text(const struct report *report, struct key key, struct short_text *buffer)
{
	if (key.type == KEY_NULL)
		return "null";
	if (key.type == KEY_STRING)
		return report_string(report, key.bits);
	if (key.type != KEY_DOUBLE) {
		*buffer = format_integer(key_to_integer(key));
		return buffer->text;
	}
	/* The fewest digits that give the same number back. */
	for (int digits = 15; digits <= 17; digits++) {
		snprintf(buffer->text, sizeof(buffer->text), "%.*g", digits, key_to_double(key));
		if (strtod(buffer->text, NULL) == key_to_double(key))
			break;
	}
	return buffer->text;
}
