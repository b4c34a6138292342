#include "format/otlp/otlp.h"

#include "encode/protobuf.h"
#include "format/locations.h"
#include "report/samples.h"
#include "report/view.h"

/* Field numbers, from common.proto, resource.proto and profiles/v1development/profiles.proto. */
enum {
	REQUEST_RESOURCE_PROFILES = 1,
	REQUEST_DICTIONARY = 2,
	PROFILES_RESOURCE = 1,
	PROFILES_SCOPE_PROFILES = 2,
	PROFILES_SCOPE = 1,
	PROFILES_PROFILE = 2,
	RESOURCE_ATTRIBUTE = 1,
	SCOPE_NAME = 1,
	SCOPE_VERSION = 2,
	PAIR_KEY = 1,
	PAIR_VALUE = 2,
	VALUE_STRING = 1,
	VALUE_INTEGER = 3,
	VALUE_DOUBLE = 4,
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_TIME = 3,
	PROFILE_DURATION = 4,
	PROFILE_PERIOD_TYPE = 5,
	PROFILE_PERIOD = 6,
	PROFILE_ATTRIBUTES = 11,
	TYPE_NAME = 1,
	TYPE_UNIT = 2,
	SAMPLE_STACK = 1,
	SAMPLE_ATTRIBUTES = 2,
	SAMPLE_VALUES = 4,
	DICTIONARY_MAPPING = 1,
	DICTIONARY_LOCATION = 2,
	DICTIONARY_FUNCTION = 3,
	DICTIONARY_LINK = 4,
	DICTIONARY_STRING = 5,
	DICTIONARY_ATTRIBUTE = 6,
	DICTIONARY_STACK = 7,
	MAPPING_LIMIT = 2,
	MAPPING_FILE = 4,
	MAPPING_ATTRIBUTES = 5,
	LOCATION_MAPPING = 1,
	LOCATION_ADDRESS = 2,
	LOCATION_LINE = 3,
	LOCATION_ATTRIBUTES = 4,
	LINE_FUNCTION = 1,
	LINE_NUMBER = 2,
	FUNCTION_NAME = 1,
	FUNCTION_SYMBOL = 2,
	FUNCTION_FILE = 3,
	LINK_TRACE_ID = 1,
	LINK_SPAN_ID = 2,
	STACK_LOCATIONS = 1,
};

struct writer {
	const struct report *report;
	struct location_tables tables;
	struct interner attributes, stacks; /* encoded messages */
	byte_vec *out, entry;
	u32_vec indexes;
};

static void put_string_value(byte_vec *out, int field, const char *text)
{
	size_t start = proto_begin(out, field);

	proto_text(out, VALUE_STRING, text);
	proto_end(out, start);
}

void otlp_put_value(byte_vec *out, int field, const struct report *report, struct key key)
{
	size_t start = proto_begin(out, field);
	struct short_text buffer;

	if (key.type == KEY_SIGNED)
		proto_number(out, VALUE_INTEGER, key.bits);
	else if (key.type == KEY_DOUBLE)
		proto_double(out, VALUE_DOUBLE, key_to_double(key));
	else if (key.type != KEY_NULL)
		proto_text(out, VALUE_STRING, key_text(report, key, &buffer));
	proto_end(out, start);
}

void otlp_put_attribute(byte_vec *out, int field, const char *key, const char *value)
{
	size_t start = proto_begin(out, field);

	proto_text(out, PAIR_KEY, key);
	put_string_value(out, PAIR_VALUE, value);
	proto_end(out, start);
}

void otlp_put_resource(byte_vec *out, int field, const otlp_attributes *resource)
{
	size_t start = proto_begin(out, field);
	bool has_service = false;

	vec_each(resource, attribute) {
		otlp_put_attribute(out, RESOURCE_ATTRIBUTE, attribute->key, attribute->value);
		has_service |= streq(attribute->key, "service.name");
	}
	if (!has_service)
		otlp_put_attribute(out, RESOURCE_ATTRIBUTE, "service.name", "unknown_service");
	proto_end(out, start);
}

void otlp_put_scope(byte_vec *out, int field)
{
	size_t start = proto_begin(out, field);

	proto_text(out, SCOPE_NAME, "tracer");
	proto_text(out, SCOPE_VERSION, TRACER_VERSION);
	proto_end(out, start);
}

const char *otlp_key_name(const char *key)
{
	static const struct otlp_attribute names[] = {
		{ "pid", "process.pid" },	 { "tid", "thread.id" },
		{ "comm", "thread.name" },	 { "cpu", "cpu.logical_number" },
		{ "container", "container.id" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (streq(key, names[i].key))
			return names[i].value;
	return key;
}

static void begin_attribute(struct writer *writer, const char *name)
{
	writer->entry.count = 0;
	proto_number(&writer->entry, PAIR_KEY, location_tables_string(&writer->tables, name));
}

static void end_attribute(struct writer *writer)
{
	vec_push(&writer->indexes,
		 intern(&writer->attributes, writer->entry.items, writer->entry.count));
}

/* These two add to the attributes that put_indexes() writes next. */
static void add_key(struct writer *writer, const char *name, struct key key)
{
	if (key.type == KEY_NULL)
		return;
	begin_attribute(writer, name);
	otlp_put_value(&writer->entry, PAIR_VALUE, writer->report, key);
	end_attribute(writer);
}

static void add_text(struct writer *writer, const char *name, const char *text)
{
	if (!*text)
		return;
	begin_attribute(writer, name);
	put_string_value(&writer->entry, PAIR_VALUE, text);
	end_attribute(writer);
}

static void put_indexes(struct writer *writer, byte_vec *out, int field)
{
	proto_packed(out, field, writer->indexes.items, writer->indexes.count);
	writer->indexes.count = 0;
}

static uint32_t add_stack(struct writer *writer, uint32_t row)
{
	location_tables_stack(&writer->tables, row, &writer->indexes);
	writer->entry.count = 0;
	put_indexes(writer, &writer->entry, STACK_LOCATIONS);
	return intern(&writer->stacks, writer->entry.items, writer->entry.count);
}

static void put_sample(struct writer *writer, uint32_t row, int64_t value)
{
	const struct report *report = writer->report;
	const struct row_id *id = report_row_id(report, row);
	size_t sample = proto_begin(writer->out, PROFILE_SAMPLE);

	proto_number(writer->out, SAMPLE_STACK, add_stack(writer, row));
	if (report_names_rows(report))
		add_text(writer, "tracer.name", report_string(report, id->name));
	for (size_t i = 0; i < report->key_names.count; i++)
		add_key(writer, otlp_key_name(report_string(report, report->key_names.items[i])),
			id->keys[i]);
	add_text(writer, "tracer.incomplete", report_string(report, id->cut_reason));
	put_indexes(writer, writer->out, SAMPLE_ATTRIBUTES);
	size_t values = proto_begin(writer->out, SAMPLE_VALUES);

	bytes_put_varint(writer->out, value);
	proto_end(writer->out, values);
	proto_end(writer->out, sample);
}

static void put_type(struct writer *writer, int field, int index)
{
	const struct report *report = writer->report;
	const struct sample_type *type = &report->sample_types.items[index];
	size_t start = proto_begin(writer->out, field);

	proto_number(writer->out, TYPE_NAME,
		     location_tables_string(&writer->tables, report_string(report, type->name)));
	proto_number(writer->out, TYPE_UNIT,
		     location_tables_string(&writer->tables, report_string(report, type->unit)));
	proto_end(writer->out, start);
}

static void put_profile(struct writer *writer, int type)
{
	const struct report *report = writer->report;
	size_t start = proto_begin(writer->out, PROFILES_PROFILE);

	put_type(writer, PROFILE_SAMPLE_TYPE, type);
	for (uint32_t index = 0; index < report->rows.count; index++) {
		const struct row *row = &report->rows.items[index];
		int64_t value = report_sample(report, row, type);

		if (value || !report_hides_row(report, index))
			put_sample(writer, index, value);
	}
	proto_fixed64(writer->out, PROFILE_TIME, report->start_unix_ns);
	proto_nonzero(writer->out, PROFILE_DURATION, report->duration_ns);
	put_type(writer, PROFILE_PERIOD_TYPE,
		 report_has_trait(report, TRAIT_SAMPLED) ? report_weight_index(report) : type);
	proto_nonzero(writer->out, PROFILE_PERIOD, report->period);
	add_text(writer, "tracer.command", report_string(report, report->labels.command));
	add_key(writer, "tracer.lost", key_integer(report->lost));
	put_indexes(writer, writer->out, PROFILE_ATTRIBUTES);
	proto_end(writer->out, start);
}

/*
 * Receivers add up all that is sent as CPU time, so a profile's count and value never both go: the
 * samples do if their period is fixed, and otherwise the sums.
 */
static void put_profiles(struct writer *writer)
{
	const struct report *report = writer->report;
	int redundant = -1;

	if (report_divides_by_stack(report) && report->value_index >= 0 &&
	    report->count_index >= 0 && !report_has_more_samples(report))
		redundant = report->period && report_has_trait(report, TRAIT_SAMPLED) ?
				    report->value_index :
				    report->count_index;
	for (int type = 0; type < (int)report->sample_types.count; type++)
		if (type != redundant)
			put_profile(writer, type);
}

static void put_mapping(struct writer *writer, uint32_t id)
{
	const struct mapping *mapping = intern_bytes(&writer->tables.mappings, id);

	proto_number(writer->out, MAPPING_LIMIT, UINT64_MAX);
	proto_nonzero(writer->out, MAPPING_FILE, mapping->file);
	add_text(writer, "process.executable.build_id.gnu",
		 intern_bytes(&writer->tables.strings, mapping->build_id));
	put_indexes(writer, writer->out, MAPPING_ATTRIBUTES);
}

static void put_location(struct writer *writer, uint32_t id)
{
	const struct location *location = intern_bytes(&writer->tables.locations, id);

	proto_nonzero(writer->out, LOCATION_MAPPING, location->mapping);
	proto_nonzero(writer->out, LOCATION_ADDRESS, location->elf_vaddr);
	for (size_t i = 0; i < location_line_count(&writer->tables, id); i++) {
		size_t line = proto_begin(writer->out, LOCATION_LINE);

		proto_number(writer->out, LINE_FUNCTION, location->lines[i].function);
		proto_nonzero(writer->out, LINE_NUMBER, location->lines[i].line);
		proto_end(writer->out, line);
	}
	add_text(writer, "profile.frame.type",
		 location->frame_type ? report_string(writer->tables.report, location->frame_type) :
					frame_kind_names[location->kind]);
	put_indexes(writer, writer->out, LOCATION_ATTRIBUTES);
}

static void put_function(struct writer *writer, uint32_t id)
{
	const struct function *function = intern_bytes(&writer->tables.functions, id);

	proto_nonzero(writer->out, FUNCTION_NAME, function->name);
	proto_nonzero(writer->out, FUNCTION_SYMBOL, function->symbol);
	proto_nonzero(writer->out, FUNCTION_FILE, function->file);
}

/* Entry 0 is always the empty message. */
static void put_table(struct writer *writer, int field, const struct interner *table,
		      void (*put_entry)(struct writer *writer, uint32_t id))
{
	for (uint32_t id = 0; id < intern_count(table); id++) {
		size_t start = proto_begin(writer->out, field);

		if (id && put_entry)
			put_entry(writer, id);
		else if (id)
			bytes_put(writer->out, intern_bytes(table, id), intern_size(table, id));
		proto_end(writer->out, start);
	}
}

/* Mappings and locations add attributes and strings, so those come after them. */
static void put_dictionary(struct writer *writer)
{
	static const uint8_t no_id[16];
	byte_vec *out = writer->out;
	size_t start = proto_begin(out, REQUEST_DICTIONARY);

	put_table(writer, DICTIONARY_MAPPING, &writer->tables.mappings, put_mapping);
	put_table(writer, DICTIONARY_LOCATION, &writer->tables.locations, put_location);
	put_table(writer, DICTIONARY_FUNCTION, &writer->tables.functions, put_function);
	size_t link = proto_begin(out, DICTIONARY_LINK);

	proto_bytes(out, LINK_TRACE_ID, no_id, sizeof(no_id));
	proto_bytes(out, LINK_SPAN_ID, no_id, sizeof(no_id) / 2);
	proto_end(out, link);
	put_table(writer, DICTIONARY_STRING, &writer->tables.strings, NULL);
	put_table(writer, DICTIONARY_ATTRIBUTE, &writer->attributes, NULL);
	put_table(writer, DICTIONARY_STACK, &writer->stacks, NULL);
	proto_end(out, start);
}

void otlp_put_profiles(byte_vec *out, const struct report *report, const struct output_style *style,
		       const otlp_attributes *resource)
{
	struct writer writer = { .report = report, .out = out };
	size_t resource_profiles = proto_begin(out, REQUEST_RESOURCE_PROFILES);

	location_tables_init(&writer.tables, report, style);
	intern(&writer.attributes, "", 0);
	intern(&writer.stacks, "", 0);
	otlp_put_resource(out, PROFILES_RESOURCE, resource);
	size_t scope_profiles = proto_begin(out, PROFILES_SCOPE_PROFILES);

	otlp_put_scope(out, PROFILES_SCOPE);
	put_profiles(&writer);
	proto_end(out, scope_profiles);
	proto_end(out, resource_profiles);
	put_dictionary(&writer);
	location_tables_free(&writer.tables);
	interner_free(&writer.attributes);
	interner_free(&writer.stacks);
	vec_free(&writer.entry);
	vec_free(&writer.indexes);
}

static int otlp_write(const struct report *report, const struct output_style *style, FILE *out)
{
	CLEANUP(byte_vec_free) byte_vec request = { 0 };

	otlp_put_profiles(&request, report, style, &(otlp_attributes){ 0 });
	fwrite(request.items, 1, request.count, out);
	return 0;
}

/* A request starts with a resource group, that with its resource, and that with an attribute. */
static enum recognition otlp_recognise(struct cursor head)
{
	bool is_otlp = input_is_binary(head);

	for (int depth = 0; depth < 3; depth++)
		is_otlp &= protobuf_enter_first_field(&head);
	return is_otlp ? RECOGNISED_SURELY : RECOGNISED_NOT;
}

const struct output_format output_otlp = {
	.name = "otlp",
	.extension = ".otlp",
	.is_binary = true,
	.write = otlp_write,
	.recognise = otlp_recognise,
};
