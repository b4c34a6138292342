/*
 * Reads pprof, ours or another tool's. Its fields come in any order and refer to each other, so the
 * first pass only sorts them by kind.
 */
#include "encode/protobuf.h"
#include "format/load.h"
#include "format/pprof/pprof.h"
#include "format/pprof/types.h"
#include "report/samples.h"
#include "report/view.h"

#define FIELD_LIMIT 16
#define MAX_DEPTH 1000000

typedef VEC(struct cursor) message_vec;

/* The integer fields of a message, by number. */
struct numbers {
	uint64_t of[FIELD_LIMIT];
};

/* Messages that others refer to by id. */
struct table {
	struct interner ids;
	message_vec messages;
};

struct span {
	uint32_t start, end;
};

struct reader {
	struct report *report;
	const char *problem; /* the first */
	message_vec fields[FIELD_LIMIT];
	struct numbers header;
	u64_vec comments;
	u32_vec strings;
	struct table mappings, functions, locations;
	VEC(struct span) spans; /* of each location, in location_frames */
	u32_vec location_frames;

	struct pprof_types types;
	u64_vec ids, values;
	u32_vec frames;
};

static void refuse(struct reader *reader, const char *problem)
{
	reader->problem = reader->problem ?: problem;
}

static void check(struct reader *reader, bool is_whole)
{
	if (!is_whole)
		refuse(reader, "it is damaged or cut short");
}

static struct numbers numbers_of(struct reader *reader, struct cursor message)
{
	struct numbers numbers = { 0 };

	for (struct proto_field field; proto_next(&message, &field);)
		if (field.number < FIELD_LIMIT)
			numbers.of[field.number] = field.value;
	check(reader, !message.failed);
	return numbers;
}

static uint32_t string_at(struct reader *reader, uint64_t index)
{
	if (index < reader->strings.count)
		return reader->strings.items[index];
	refuse(reader, "it refers to a string that it lacks");
	return 0;
}

static const char *text_at(struct reader *reader, uint64_t index)
{
	return report_string(reader->report, string_at(reader, index));
}

static void index_table(struct reader *reader, struct table *table, int field)
{
	vec_each(&reader->fields[field], message) {
		uint64_t id = numbers_of(reader, *message).of[PPROF_ID];

		if (intern(&table->ids, &id, sizeof(id)) == table->messages.count)
			vec_push(&table->messages, *message);
	}
}

/* All zero for an id that is not there, which pprof itself allows for mappings. */
static struct numbers look_up(struct reader *reader, const struct table *table, uint64_t id)
{
	uint32_t index = intern_find(&table->ids, &id, sizeof(id));

	return index < table->messages.count ? numbers_of(reader, table->messages.items[index]) :
					       (struct numbers){ 0 };
}

static void sort_fields(struct reader *reader, struct cursor bytes)
{
	for (struct proto_field field; proto_next(&bytes, &field);) {
		if (field.number == PPROF_COMMENT)
			check(reader, proto_numbers(field, &reader->comments));
		else if (field.number < FIELD_LIMIT && field.type == WIRE_BYTES)
			vec_push(&reader->fields[field.number], field.bytes);
		else if (field.number < FIELD_LIMIT)
			reader->header.of[field.number] = field.value;
	}
	check(reader, !bytes.failed);
	vec_each(&reader->fields[PPROF_STRING], string) {
		AUTO_FREE char *text = xstrndup((const char *)string->at, cursor_left(string));

		vec_push(&reader->strings, report_add_string(reader->report, text));
	}
	if (!reader->strings.count || reader->strings.items[0] ||
	    !reader->fields[PPROF_SAMPLE_TYPE].count)
		refuse(reader, "it has no strings or no sample types");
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

static void add_line(struct reader *reader, struct frame frame, struct numbers line,
		     uint64_t address)
{
	struct numbers function = look_up(reader, &reader->functions, line.of[PPROF_LINE_FUNCTION]);

	frame.symbol = string_at(reader, function.of[PPROF_FUNCTION_SYMBOL]);
	frame.function = string_at(reader, function.of[PPROF_FUNCTION_NAME]) ?: frame.symbol;
	frame.file = string_at(reader, function.of[PPROF_FUNCTION_FILE]);
	frame.line = line.of[PPROF_LINE_NUMBER];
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

static void read_location(struct reader *reader, struct cursor message)
{
	struct numbers location = numbers_of(reader, message), line = { 0 };
	struct numbers mapping =
		look_up(reader, &reader->mappings, location.of[PPROF_LOCATION_MAPPING]);
	uint64_t address = location.of[PPROF_LOCATION_ADDRESS];
	struct frame frame = {
		.module = string_at(reader, mapping.of[PPROF_MAPPING_FILE]),
		.build_id = string_at(reader, mapping.of[PPROF_MAPPING_BUILD_ID]),
		.kind = kind_of(text_at(reader, mapping.of[PPROF_MAPPING_FILE])),
		.flags = FRAME_INLINED,
		.file_offset = address - mapping.of[PPROF_MAPPING_START] +
			       mapping.of[PPROF_MAPPING_OFFSET],
	};
	uint32_t start = reader->location_frames.count;
	bool has_line = false;

	/* Only at the next line do we know that one was inlined. */
	for (struct proto_field field; proto_next(&message, &field);) {
		if (field.number != PPROF_LOCATION_LINE)
			continue;
		if (has_line)
			add_line(reader, frame, line, address);
		line = numbers_of(reader, field.bytes);
		has_line = true;
	}
	frame.flags = 0;
	add_line(reader, frame, line, address);
	vec_push(&reader->spans, { start, reader->location_frames.count });
}

static void read_sample_types(struct reader *reader)
{
	vec_each(&reader->fields[PPROF_SAMPLE_TYPE], message) {
		struct numbers type = numbers_of(reader, *message);

		pprof_types_add(&reader->types, text_at(reader, type.of[PPROF_TYPE_NAME]),
				text_at(reader, type.of[PPROF_TYPE_UNIT]));
	}
	reader->types.usual = text_at(reader, reader->header.of[PPROF_DEFAULT_SAMPLE_TYPE]);
	reader->types.period = reader->header.of[PPROF_PERIOD];
	vec_each(&reader->fields[PPROF_PERIOD_TYPE], type)
		reader->types.period_type =
			text_at(reader, numbers_of(reader, *type).of[PPROF_TYPE_NAME]);
}

static void read_header(struct reader *reader)
{
	struct report *report = reader->report;

	report->start_unix_ns = reader->header.of[PPROF_TIME];
	report->duration_ns = MAX((int64_t)reader->header.of[PPROF_DURATION], 0);
	read_sample_types(reader);
	vec_each(&reader->comments, index)
		pprof_types_read_comment(&reader->types, text_at(reader, *index));
	if (!report->labels.target && reader->mappings.messages.count)
		report->labels.target =
			string_at(reader, numbers_of(reader, reader->mappings.messages.items[0])
						  .of[PPROF_MAPPING_FILE]);
	report->labels.target = report->labels.target ?: report_add_string(report, "a pprof file");
}

static bool is_named(const struct reader *reader, uint32_t string, const char *name)
{
	return streq(report_string(reader->report, string), name);
}

static bool is_key(const struct reader *reader, uint32_t name)
{
	return !is_named(reader, name, PPROF_CUT_LABEL) &&
	       !(report_names_rows(reader->report) && is_named(reader, name, PPROF_NAME_LABEL));
}

static void find_keys(struct reader *reader, struct cursor sample)
{
	struct report *report = reader->report;

	for (struct proto_field field; proto_next(&sample, &field);) {
		if (field.number != PPROF_SAMPLE_LABEL)
			continue;
		uint32_t name =
			string_at(reader, numbers_of(reader, field.bytes).of[PPROF_LABEL_KEY]);

		if (is_key(reader, name) && report->key_names.count < REPORT_MAX_KEYS &&
		    report_key_index(report, report_string(report, name)) < 0)
			vec_push(&report->key_names, name);
	}
}

static void read_label(struct reader *reader, struct numbers label, struct row_id *id)
{
	uint32_t name = string_at(reader, label.of[PPROF_LABEL_KEY]);
	uint32_t text = string_at(reader, label.of[PPROF_LABEL_STRING]);
	bool is_number = label.of[PPROF_LABEL_NUMBER] || label.of[PPROF_LABEL_UNIT];

	if (!is_key(reader, name))
		*(is_named(reader, name, PPROF_CUT_LABEL) ? &id->cut_reason : &id->name) = text;
	for (size_t i = 0; i < reader->report->key_names.count; i++)
		if (reader->report->key_names.items[i] == name)
			id->keys[i] = is_number ?
					      key_integer((int64_t)label.of[PPROF_LABEL_NUMBER]) :
					      (struct key){ text, KEY_STRING };
}

static void read_stack(struct reader *reader, struct row_id *id)
{
	struct report *report = reader->report;

	reader->frames.count = 0;
	vec_each(&reader->ids, location) {
		uint32_t index = intern_find(&reader->locations.ids, location, sizeof(*location));

		if (index >= reader->spans.count || reader->frames.count > MAX_DEPTH) {
			refuse(reader,
			       "a sample's stack is too deep, or has a location that it lacks");
			return;
		}
		for (struct span span = reader->spans.items[index]; span.start < span.end;)
			vec_push(&reader->frames, reader->location_frames.items[span.start++]);
	}
	const struct frame *only =
		reader->frames.count == 1 ? report_frame(report, reader->frames.items[0]) : NULL;

	if (only && !only->module && is_named(reader, only->function, row_stand_in(report, id)))
		return;
	id->flags = ROW_HAS_STACK;
	id->stack = report_add_stack(report, &reader->frames);
}

static void add_sample(struct reader *reader, struct row_id *id)
{
	struct report *report = reader->report;
	bool is_empty = true;

	vec_each(&reader->values, value)
		is_empty &= !*value;
	if (is_empty)
		return;
	if (!report_is_swollen(report))
		read_stack(reader, id);
	uint32_t row =
		report_is_swollen(report) ? report_other_row(report) : report_add_row(report, id);

	for (size_t type = 0; type < reader->values.count; type++)
		row_add_sample(&report->rows.items[row], (int)type,
			       (int64_t)reader->values.items[type]);
}

static void read_sample(struct reader *reader, struct cursor sample)
{
	struct row_id id = { .name = reader->types.row_name };

	reader->ids.count = reader->values.count = 0;
	for (struct proto_field field; proto_next(&sample, &field);) {
		if (field.number == PPROF_SAMPLE_LOCATION)
			check(reader, proto_numbers(field, &reader->ids));
		else if (field.number == PPROF_SAMPLE_VALUE)
			check(reader, proto_numbers(field, &reader->values));
		else if (field.number == PPROF_SAMPLE_LABEL)
			read_label(reader, numbers_of(reader, field.bytes), &id);
	}
	check(reader, !sample.failed);
	if (reader->values.count == reader->fields[PPROF_SAMPLE_TYPE].count)
		add_sample(reader, &id);
	else
		refuse(reader, "a sample's values do not match its sample types");
}

static void table_free(struct table *table)
{
	interner_free(&table->ids);
	vec_free(&table->messages);
}

static void reader_free(struct reader *reader)
{
	for (size_t i = 0; i < FIELD_LIMIT; i++)
		vec_free(&reader->fields[i]);
	table_free(&reader->mappings);
	table_free(&reader->functions);
	table_free(&reader->locations);
	vec_free(&reader->comments);
	vec_free(&reader->strings);
	vec_free(&reader->spans);
	vec_free(&reader->location_frames);
	vec_free(&reader->ids);
	vec_free(&reader->values);
	vec_free(&reader->frames);
	report_free(reader->report);
}

static char *failure(const struct reader *reader)
{
	return xasprintf("it is in no other format that tracer reads, and as a pprof file %s",
			 reader->problem);
}

char *pprof_read(struct file_input *input, const char *sample_type, struct report **result)
{
	CLEANUP(reader_free) struct reader reader = { .report = report_new() };

	sort_fields(&reader, input_read_all(input));
	if (reader.problem)
		return failure(&reader);
	reader.types = (struct pprof_types){ .report = reader.report, .wanted = sample_type };
	index_table(&reader, &reader.mappings, PPROF_MAPPING);
	index_table(&reader, &reader.functions, PPROF_FUNCTION);
	index_table(&reader, &reader.locations, PPROF_LOCATION);
	read_header(&reader);
	char *problem = pprof_types_begin(&reader.types);

	if (problem)
		return problem;
	vec_each(&reader.locations.messages, location)
		read_location(&reader, *location);
	vec_each(&reader.fields[PPROF_SAMPLE], sample)
		find_keys(&reader, *sample);
	for (size_t i = 0; i < reader.fields[PPROF_SAMPLE].count && !reader.problem; i++)
		read_sample(&reader, reader.fields[PPROF_SAMPLE].items[i]);
	if (reader.problem)
		return failure(&reader);
	problem = pprof_types_finish(&reader.types);
	if (!problem)
		*result = take(reader.report);
	return problem;
}
