/* Reads pprof, ours or another tool's. types.c decides what its values mean. */
#include <pprof.pb-c.h>

#include "encode/protobuf.h"
#include "format/pprof/pprof.h"
#include "format/pprof/types.h"
#include "report/samples.h"
#include "report/view.h"

#define STACK_MAX_FRAMES 1000000
#define DAMAGED "it is damaged or cut short"

/* Messages that others refer to by id. */
struct table {
	struct interner ids;
	VEC(const void *) messages;
};

struct span {
	uint32_t start, end;
};

struct reader {
	struct report *report;
	const char *problem; /* the first */
	struct protobuf_pool pool;
	const Pprof__Profile *profile;
	struct pprof_types types;
	u32_vec strings; /* from the file's index to the report's id */
	struct table mappings, functions, locations;
	VEC(struct span) spans; /* of each location, in location_frames */
	u32_vec location_frames;
	u32_vec frames;
};

static void refuse(struct reader *reader, const char *problem)
{
	reader->problem = reader->problem ?: problem;
}

static uint32_t string_at(struct reader *reader, int64_t index)
{
	if ((uint64_t)index < reader->strings.count)
		return reader->strings.items[index];
	refuse(reader, "it refers to a string that it lacks");
	return 0;
}

static const char *text_at(struct reader *reader, int64_t index)
{
	return report_string(reader->report, string_at(reader, index));
}

/* False if the id has been used before. */
static bool table_add(struct table *table, uint64_t id, const void *message)
{
	bool is_new = intern(&table->ids, &id, sizeof(id)) == table->messages.count;

	if (is_new)
		vec_push(&table->messages, message);
	return is_new;
}

/* pprof itself allows a location without a mapping, so a missing id gives an empty message. */
static const void *table_find(const struct table *table, uint64_t id, const void *empty)
{
	uint32_t index = intern_find(&table->ids, &id, sizeof(id));

	return index < table->messages.count ? table->messages.items[index] : empty;
}

static void table_free(struct table *table)
{
	interner_free(&table->ids);
	vec_free(&table->messages);
}

/* We write a frame without a name as MODULE+0xOFFSET. */
static void restore_unnamed(const struct report *report, struct frame *frame, uint64_t address)
{
	const char *name = report_string(report, frame->function);
	const char *rest = after_prefix(name, path_base(report_string(report, frame->module)));
	const char *digits = rest && frame->module ? after_prefix(rest, "+0x") : NULL;

	if (!digits || !*digits || digits[strspn(digits, "0123456789abcdef")])
		return;
	frame->function = frame->symbol = 0;
	frame->file_offset = strtoull(digits, NULL, 16);
	frame->elf_vaddr = address;
}

static void add_line(struct reader *reader, struct frame frame, const Pprof__Line *line,
		     uint64_t address)
{
	static const Pprof__Function no_function = PPROF__FUNCTION__INIT;
	const Pprof__Function *function =
		table_find(&reader->functions, line->function_id, &no_function);

	frame.symbol = string_at(reader, function->symbol);
	frame.function = string_at(reader, function->name) ?: frame.symbol;
	frame.file = string_at(reader, function->file);
	frame.line = line->number;
	if (frame.symbol == frame.function)
		frame.symbol = 0;
	if (frame.function)
		frame.file_offset = 0;
	restore_unnamed(reader->report, &frame, address);
	vec_push(&reader->location_frames, report_add_frame(reader->report, &frame));
}

static enum frame_kind kind_of(const char *module)
{
	if (after_prefix(module, "[kernel"))
		return FRAME_KERNEL;
	return after_prefix(module, "[jit") ? FRAME_JIT : FRAME_NATIVE;
}

static void read_location(struct reader *reader, const Pprof__Location *location)
{
	static const Pprof__Mapping no_mapping = PPROF__MAPPING__INIT;
	const Pprof__Mapping *mapping =
		table_find(&reader->mappings, location->mapping_id, &no_mapping);
	struct frame frame = {
		.module = string_at(reader, mapping->file),
		.build_id = string_at(reader, mapping->build_id),
		.kind = kind_of(text_at(reader, mapping->file)),
		.file_offset = location->address - mapping->start + mapping->file_offset,
	};
	uint32_t start = reader->location_frames.count;

	if (!location->n_lines)
		vec_push(&reader->location_frames, report_add_frame(reader->report, &frame));
	for (size_t i = 0; i < location->n_lines; i++) {
		frame.flags = i + 1 < location->n_lines ? FRAME_INLINED : 0;
		add_line(reader, frame, location->lines[i], location->address);
	}
	vec_push(&reader->spans, { start, reader->location_frames.count });
}

static void read_tables(struct reader *reader)
{
	const Pprof__Profile *profile = reader->profile;

	for (size_t i = 0; i < profile->n_strings; i++) {
		const ProtobufCBinaryData *string = &profile->strings[i];
		AUTO_FREE char *text =
			string->len ? xstrndup((const char *)string->data, string->len) : NULL;

		vec_push(&reader->strings, report_add_string(reader->report, text));
	}
	for (size_t i = 0; i < profile->n_mappings; i++)
		table_add(&reader->mappings, profile->mappings[i]->id, profile->mappings[i]);
	for (size_t i = 0; i < profile->n_functions; i++)
		table_add(&reader->functions, profile->functions[i]->id, profile->functions[i]);
	for (size_t i = 0; i < profile->n_locations; i++)
		if (table_add(&reader->locations, profile->locations[i]->id, profile->locations[i]))
			read_location(reader, profile->locations[i]);
}

static void read_header(struct reader *reader)
{
	const Pprof__Profile *profile = reader->profile;
	struct report *report = reader->report;

	report->start_unix_ns = profile->start_unix_ns;
	report->duration_ns = MAX(profile->duration_ns, 0);
	for (size_t i = 0; i < profile->n_sample_types; i++)
		pprof_types_add(&reader->types, text_at(reader, profile->sample_types[i]->name),
				text_at(reader, profile->sample_types[i]->unit));
	reader->types.usual = text_at(reader, profile->default_sample_type);
	reader->types.period = MAX(profile->period, 0);
	if (profile->period_type)
		reader->types.period_type = text_at(reader, profile->period_type->name);
	for (size_t i = 0; i < profile->n_comments; i++)
		pprof_types_read_comment(&reader->types, text_at(reader, profile->comments[i]));
	if (!report->labels.target && profile->n_mappings)
		report->labels.target = string_at(reader, profile->mappings[0]->file);
	report->labels.target = report->labels.target ?: report_add_string(report, "a pprof file");
}

static bool is_named(const struct reader *reader, uint32_t string, const char *name)
{
	return streq(report_string(reader->report, string), name);
}

/* Our own labels for a row's name and cut reason are no keys. */
static bool is_key(const struct reader *reader, uint32_t name)
{
	return !is_named(reader, name, PPROF_CUT_LABEL) &&
	       !(report_names_rows(reader->report) && is_named(reader, name, PPROF_NAME_LABEL));
}

static void find_keys(struct reader *reader, const Pprof__Sample *sample)
{
	struct report *report = reader->report;

	for (size_t i = 0; i < sample->n_labels; i++) {
		uint32_t name = string_at(reader, sample->labels[i]->key);

		if (is_key(reader, name) && report->key_names.count < REPORT_MAX_KEYS &&
		    report_key_index(report, report_string(report, name)) < 0)
			vec_push(&report->key_names, name);
	}
}

static void read_label(struct reader *reader, const Pprof__Label *label, struct row_id *id)
{
	uint32_t name = string_at(reader, label->key), text = string_at(reader, label->text);
	bool is_number = label->number || label->number_unit;

	if (!is_key(reader, name))
		*(is_named(reader, name, PPROF_CUT_LABEL) ? &id->cut_reason : &id->name) = text;
	for (size_t i = 0; i < reader->report->key_names.count; i++)
		if (reader->report->key_names.items[i] == name)
			id->keys[i] = is_number ? key_integer(label->number) :
						  (struct key){ text, KEY_STRING };
}

static void read_stack(struct reader *reader, const Pprof__Sample *sample, struct row_id *id)
{
	struct report *report = reader->report;

	reader->frames.count = 0;
	for (size_t i = 0; i < sample->n_location_ids; i++) {
		uint32_t index = intern_find(&reader->locations.ids, &sample->location_ids[i],
					     sizeof(uint64_t));

		if (index >= reader->spans.count || reader->frames.count > STACK_MAX_FRAMES) {
			refuse(reader,
			       "a sample's stack is too deep, or has a location that it lacks");
			return;
		}
		for (struct span span = reader->spans.items[index]; span.start < span.end;)
			vec_push(&reader->frames, reader->location_frames.items[span.start++]);
	}
	const struct frame *only =
		reader->frames.count == 1 ? report_frame(report, reader->frames.items[0]) : NULL;

	/* We give a row without a stack one made-up frame. */
	if (only && !only->module && is_named(reader, only->function, row_stand_in(report, id)))
		return;
	id->flags = ROW_HAS_STACK;
	id->stack = report_add_stack(report, &reader->frames);
}

static void read_sample(struct reader *reader, const Pprof__Sample *sample)
{
	struct report *report = reader->report;
	struct row_id id = { .name = reader->types.row_name };
	bool is_empty = true;

	for (size_t type = 0; type < sample->n_values; type++)
		is_empty &= !sample->values[type];
	if (is_empty)
		return;
	for (size_t i = 0; i < sample->n_labels; i++)
		read_label(reader, sample->labels[i], &id);
	if (!report_is_swollen(report))
		read_stack(reader, sample, &id);
	uint32_t row =
		report_is_swollen(report) ? report_other_row(report) : report_add_row(report, &id);

	for (size_t type = 0; type < sample->n_values; type++)
		row_add_sample(&report->rows.items[row], (int)type, sample->values[type]);
}

static void visit_samples(struct reader *reader,
			  void (*visit)(struct reader *reader, const Pprof__Sample *sample))
{
	for (size_t i = 0; i < reader->profile->n_samples && !reader->problem; i++) {
		CLEANUP(protobuf_pool_free) struct protobuf_pool pool = { 0 };
		const ProtobufCBinaryData *packed = &reader->profile->samples[i];
		const Pprof__Sample *sample = protobuf_unpack(
			&pool, &pprof__sample__descriptor, cursor_over(packed->data, packed->len));

		if (!sample)
			refuse(reader, DAMAGED);
		else if (sample->n_values != reader->profile->n_sample_types)
			refuse(reader, "a sample's values do not match its sample types");
		else
			visit(reader, sample);
	}
}

static void reader_free(struct reader *reader)
{
	protobuf_pool_free(&reader->pool);
	table_free(&reader->mappings);
	table_free(&reader->functions);
	table_free(&reader->locations);
	vec_free(&reader->strings);
	vec_free(&reader->spans);
	vec_free(&reader->location_frames);
	vec_free(&reader->frames);
	report_free(reader->report);
}

static char *explain(const char *problem)
{
	return xasprintf("it is in no other format that tracer reads, and as a pprof file %s",
			 problem);
}

char *pprof_read(struct file_input *input, const char *sample_type, struct report **result)
{
	CLEANUP(reader_free) struct reader reader = { .report = report_new() };

	reader.profile =
		protobuf_unpack(&reader.pool, &pprof__profile__descriptor, input_read_all(input));
	if (!reader.profile)
		return explain(DAMAGED);
	if (!reader.profile->n_strings || reader.profile->strings[0].len ||
	    !reader.profile->n_sample_types)
		return explain("it has no strings or no sample types");
	reader.types = (struct pprof_types){ .report = reader.report, .wanted = sample_type };
	read_tables(&reader);
	read_header(&reader);
	char *problem = pprof_types_begin(&reader.types);

	if (problem)
		return problem;
	/* A report's keys are fixed before its first row. */
	visit_samples(&reader, find_keys);
	visit_samples(&reader, read_sample);
	problem = reader.problem ? explain(reader.problem) : pprof_types_finish(&reader.types);
	if (!problem)
		*result = take(reader.report);
	return problem;
}
