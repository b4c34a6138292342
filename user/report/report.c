#include "report/report.h"

#include <stdarg.h>
#include <stdatomic.h>

#include "report/holdings.h"
#include "report/tasks.h"

#define FIRST_SLICE_NS (100 * NS_PER_MS)
#define NOTES_MAX_COUNT 64

struct report *report_new(void)
{
	static atomic_uint_fast64_t last_serial;
	struct report *report = xcalloc(1, sizeof(*report));

	report->serial = ++last_serial;
	report->count_index = report->value_index = -1;
	report->slice_ns = FIRST_SLICE_NS;
	intern(&report->strings, "", 0);
	intern(&report->stacks, "", 0);
	return report;
}

struct report *report_new_like(const struct report *model)
{
	struct report *report = report_new();

	for (size_t i = 0; i < REPORT_LABEL_COUNT; i++)
		report->labels.all[i] = report_import_string(report, model, model->labels.all[i]);
	vec_each(&model->key_names, name)
		vec_push(&report->key_names, report_import_string(report, model, *name));
	vec_each(&model->detail_names, name)
		vec_push(&report->detail_names, report_import_string(report, model, *name));
	vec_each(&model->sample_types, type)
		vec_push(&report->sample_types,
			 { report_import_string(report, model, type->name),
			   report_import_string(report, model, type->unit), type->is_level });
	report->layout = model->layout;
	report->traits = model->traits;
	report->count_index = model->count_index;
	report->value_index = model->value_index;
	report->period = model->period;
	report->start_unix_ns = model->start_unix_ns;
	return report;
}

void report_free(struct report *report)
{
	if (!report)
		return;
	vec_each(&report->rows, row) {
		summary_free(&row->value);
		vec_free(&row->samples);
		vec_free(&row->slices);
		vec_free(&row->slice_sums);
		vec_free(&row->facts);
	}
	vec_free(&report->deadlocks);
	task_table_free(report->task_table);
	vec_free(&report->rows);
	vec_free(&report->sample_types);
	vec_free(&report->key_names);
	vec_free(&report->detail_names);
	vec_free(&report->counters);
	vec_free(&report->notes);
	vec_free(&report->events);
	vec_free(&report->details);
	interner_free(&report->strings);
	interner_free(&report->frames);
	interner_free(&report->stacks);
	interner_free(&report->wakers);
	interner_free(&report->row_ids);
	free(report);
}

uint32_t report_add_string(struct report *report, const char *text)
{
	return text ? intern(&report->strings, text, strlen(text)) : 0;
}

uint32_t report_import_string(struct report *to, const struct report *from, uint32_t id)
{
	return id ? report_add_string(to, report_string(from, id)) : 0;
}

uint32_t report_add_frame(struct report *report, const struct frame *frame)
{
	return intern(&report->frames, frame, sizeof(*frame));
}

uint32_t report_add_stack(struct report *report, const u32_vec *frames)
{
	return intern(&report->stacks, frames->items, frames->count * sizeof(uint32_t));
}

uint32_t report_add_waker(struct report *report, const struct waker *waker)
{
	return intern(&report->wakers, waker, sizeof(*waker)) + 1;
}

int report_key_index(const struct report *report, const char *name)
{
	for (size_t i = 0; i < report->key_names.count; i++)
		if (streq(report_string(report, report->key_names.items[i]), name))
			return (int)i;
	return -1;
}

bool report_is_swollen(const struct report *report)
{
	return report->strings.bytes + report->frames.bytes + report->stacks.bytes +
		       report->wakers.bytes >=
	       REPORT_MAX_BYTES;
}

static size_t row_id_size(const struct report *report)
{
	return offsetof(struct row_id, keys) + report->key_names.count * sizeof(struct key);
}

uint32_t report_add_row(struct report *report, const struct row_id *id)
{
	if (report->rows.count >= REPORT_MAX_ROWS && !(id->flags & ROW_OTHER)) {
		uint32_t known = intern_find(&report->row_ids, id, row_id_size(report));

		return known == INTERN_NONE ? report_other_row(report) : known;
	}
	uint32_t row = intern(&report->row_ids, id, row_id_size(report));

	vec_extend(&report->rows, row + 1);
	return row;
}

uint32_t report_other_row(struct report *report)
{
	return report_add_row(report,
			      &(struct row_id){ .name = report_add_string(report, "[other]"),
						.flags = ROW_OTHER });
}

void report_add_fact(struct report *report, uint32_t index, const char *group, const char *name,
		     struct key value)
{
	struct fact added = { report_add_string(report, group), report_add_string(report, name),
			      value };
	struct row *row = &report->rows.items[index];
	size_t rank = row->facts.count;

	vec_each(&row->facts, fact) {
		if (fact->group != added.group)
			continue;
		if (fact->name == added.name) {
			if ((streq(group, FACTS_ERRORS) || streq(group, FACTS_MEMORY)) &&
			    fact->value.type == KEY_SIGNED && value.type == KEY_SIGNED)
				fact->value.bits += value.bits;
			else if (fact->value.bits != value.bits && streq(name, FACT_OBJECT))
				fact->value = key_string(report, FACT_VARIES);
			else if (streq(name, FACT_CMDLINE))
				fact->value = value;
			return;
		}
		rank = fact - row->facts.items + 1;
	}
	vec_insert(&row->facts, rank, added);
}

struct key report_fact(const struct report *report, uint32_t row, const char *group,
		       const char *name)
{
	vec_each(&report->rows.items[row].facts, fact)
		if (streq(report_string(report, fact->group), group) &&
		    streq(report_string(report, fact->name), name))
			return fact->value;
	return (struct key){ 0, KEY_NULL };
}

void report_drop_facts(struct report *report, const char *group)
{
	vec_each(&report->rows, row)
		for (size_t i = row->facts.count; i--;)
			if (streq(report_string(report, row->facts.items[i].group), group))
				vec_remove(&row->facts, i);
}

void report_add_note(struct report *report, const char *format, ...)
{
	char text[2048];
	va_list args;

	if (report->notes.count > NOTES_MAX_COUNT)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	uint32_t id = report_add_string(report,
					report->notes.count < NOTES_MAX_COUNT ?
						text :
						"more notes are left out; -v shows each decision");

	vec_each(&report->notes, note)
		if (*note == id)
			return;
	vec_push(&report->notes, id);
}

void report_add_leading_note(struct report *report, const char *format, ...)
{
	char text[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (report->labels.lead && !streq(report_string(report, report->labels.lead), text)) {
		report_add_note(report, "%s", text);
		return;
	}
	report->labels.lead = report_add_string(report, text);
	for (size_t i = report->notes.count; i--;)
		if (report->notes.items[i] == report->labels.lead)
			vec_remove(&report->notes, i);
	vec_insert(&report->notes, 0, report->labels.lead);
}

void report_drop_notes(struct report *report)
{
	report->notes.count = 0;
	report->labels.lead = 0;
}

void counters_add(counter_vec *counters, uint32_t name, uint64_t count)
{
	vec_each(counters, counter) {
		if (counter->name == name) {
			counter->count += count;
			return;
		}
	}
	vec_push(counters, { name, count });
}

void report_add_counter(struct report *report, const char *name, uint64_t count)
{
	if (count)
		counters_add(&report->counters, report_add_string(report, name), count);
}

void report_add_named_counter(struct report *report, const char *group, const char *name,
			      uint64_t count)
{
	AUTO_FREE char *full = xasprintf("%s:%s", group, name);

	report_add_counter(report, full, count);
}

uint64_t report_counter(const struct report *report, const char *name)
{
	vec_each(&report->counters, counter)
		if (streq(report_string(report, counter->name), name))
			return counter->count;
	return 0;
}

struct key key_integer(wide_int value)
{
	return (struct key){ (uint64_t)value, value > INT64_MAX ? KEY_UNSIGNED : KEY_SIGNED };
}

struct key key_double(double value)
{
	struct key key = { .type = KEY_DOUBLE };

	memcpy(&key.bits, &value, sizeof(value));
	return key;
}

struct key key_string(struct report *report, const char *text)
{
	return (struct key){ report_add_string(report, text), KEY_STRING };
}
