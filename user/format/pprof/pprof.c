/* pprof: a gzipped Profile message, with one sample a row. */
#include "format/pprof/pprof.h"

#include "encode/gzip.h"
#include "encode/protobuf.h"
#include "format/json/json.h"
#include "format/locations.h"
#include "report/declare.h"
#include "report/samples.h"
#include "report/view.h"

struct writer {
	const struct report *report;
	struct location_tables tables;
	byte_vec out;
	u32_vec stack;
};

static void put_string(struct writer *writer, int field, const char *text)
{
	proto_nonzero(&writer->out, field, location_tables_string(&writer->tables, text));
}

static void put_type(struct writer *writer, int field, int index)
{
	const struct report *report = writer->report;
	const struct sample_type *type = &report->sample_types.items[index];
	size_t start = proto_begin(&writer->out, field);

	put_string(writer, PPROF_TYPE_NAME, report_string(report, type->name));
	put_string(writer, PPROF_TYPE_UNIT, report_string(report, type->unit));
	proto_end(&writer->out, start);
}

static void put_comment(struct writer *writer, const char *name, const char *text)
{
	AUTO_FREE char *comment = xasprintf(PPROF_COMMENT_PREFIX "%s: %s", name, text);

	if (*text)
		put_string(writer, PPROF_COMMENT, comment);
}

static void put_header(struct writer *writer)
{
	const struct report *report = writer->report;
	/* In pprof's views, the time that calls took is of more use than their count. */
	int shown = report_is_in_ns(report) ? report->value_index : report_weight_index(report);

	for (int type = 0; type < (int)report->sample_types.count; type++)
		put_type(writer, PPROF_SAMPLE_TYPE, type);
	put_string(writer, PPROF_DEFAULT_SAMPLE_TYPE,
		   report_string(report, report->sample_types.items[shown].name));
	put_type(writer, PPROF_PERIOD_TYPE, report_weight_index(report));
	proto_nonzero(&writer->out, PPROF_PERIOD, report->period);
	proto_nonzero(&writer->out, PPROF_TIME, report->start_unix_ns);
	proto_nonzero(&writer->out, PPROF_DURATION, report->duration_ns);
	for (size_t i = 0; i < REPORT_LABEL_COUNT; i++)
		put_comment(writer, json_label_names[i],
			    report_string(report, report->labels.all[i]));
	put_comment(writer, "layout", layout_names[report->layout]);
	for (int bit = 0; bit < TRAIT_COUNT; bit++)
		if (report->traits & 1U << bit)
			put_comment(writer, "trait", trait_names[bit]);
	vec_each(&report->sample_types, type)
		if (type->is_level)
			put_comment(writer, "level", report_string(report, type->name));
	if (report->lost)
		put_comment(writer, "lost", format_integer(report->lost).text);
	vec_each(&report->notes, note)
		put_comment(writer, "note", report_string(report, *note));
}

static void put_label(struct writer *writer, const char *name, struct key key)
{
	struct short_text buffer;

	if (key.type == KEY_NULL)
		return;
	size_t start = proto_begin(&writer->out, PPROF_SAMPLE_LABEL);

	put_string(writer, PPROF_LABEL_KEY, name);
	if (key.type != KEY_SIGNED)
		put_string(writer, PPROF_LABEL_STRING, key_text(writer->report, key, &buffer));
	else if (key.bits)
		proto_number(&writer->out, PPROF_LABEL_NUMBER, key.bits);
	else /* Readers drop a zero that has no unit, and take the key as the unit of the rest. */
		put_string(writer, PPROF_LABEL_UNIT, name);
	proto_end(&writer->out, start);
}

static void put_sample(struct writer *writer, uint32_t index)
{
	const struct report *report = writer->report;
	const struct row_id *id = report_row_id(report, index);
	size_t sample = proto_begin(&writer->out, PPROF_SAMPLE);

	location_tables_stack(&writer->tables, index, &writer->stack);
	proto_packed(&writer->out, PPROF_SAMPLE_LOCATION, writer->stack.items, writer->stack.count);
	for (int type = 0; type < (int)report->sample_types.count; type++)
		proto_number(&writer->out, PPROF_SAMPLE_VALUE,
			     report_sample(report, &report->rows.items[index], type));
	if (report_names_rows(report))
		put_label(writer, PPROF_NAME_LABEL, (struct key){ id->name, KEY_STRING });
	for (size_t i = 0; i < report->key_names.count; i++)
		put_label(writer, report_string(report, report->key_names.items[i]), id->keys[i]);
	if (id->cut_reason)
		put_label(writer, PPROF_CUT_LABEL, (struct key){ id->cut_reason, KEY_STRING });
	proto_end(&writer->out, sample);
}

/* A mapping from zero to the end of memory tells pprof that addresses are the ELF file's own. */
static void put_mapping(byte_vec *out, uint32_t id, const struct mapping *mapping)
{
	size_t start = proto_begin(out, PPROF_MAPPING);

	proto_number(out, PPROF_ID, id);
	proto_number(out, PPROF_MAPPING_LIMIT, UINT64_MAX);
	proto_nonzero(out, PPROF_MAPPING_FILE, mapping->file);
	proto_nonzero(out, PPROF_MAPPING_BUILD_ID, mapping->build_id);
	/* So that no reader names them again, from whatever file now has that path. */
	for (int has = PPROF_MAPPING_HAS_FUNCTIONS; has <= PPROF_MAPPING_HAS_INLINE_FRAMES; has++)
		proto_number(out, has, true);
	proto_end(out, start);
}

static void put_location(byte_vec *out, const struct location_tables *tables, uint32_t id)
{
	const struct location *location = intern_bytes(&tables->locations, id);
	size_t start = proto_begin(out, PPROF_LOCATION);

	proto_number(out, PPROF_ID, id);
	proto_nonzero(out, PPROF_LOCATION_MAPPING, location->mapping);
	proto_nonzero(out, PPROF_LOCATION_ADDRESS, location->elf_vaddr);
	for (size_t i = 0; i < location_line_count(tables, id); i++) {
		size_t line = proto_begin(out, PPROF_LOCATION_LINE);

		proto_number(out, PPROF_LINE_FUNCTION, location->lines[i].function);
		proto_nonzero(out, PPROF_LINE_NUMBER, location->lines[i].line);
		proto_end(out, line);
	}
	proto_end(out, start);
}

/* pprof simplifies a name that equals its symbol, so a plain name goes without one. */
static void put_function(byte_vec *out, uint32_t id, const struct function *function)
{
	size_t start = proto_begin(out, PPROF_FUNCTION);

	proto_number(out, PPROF_ID, id);
	proto_nonzero(out, PPROF_FUNCTION_NAME, function->name);
	proto_nonzero(out, PPROF_FUNCTION_SYMBOL, function->symbol);
	proto_nonzero(out, PPROF_FUNCTION_FILE, function->file);
	proto_end(out, start);
}

static void put_tables(byte_vec *out, const struct location_tables *tables)
{
	for (uint32_t id = 1; id < intern_count(&tables->mappings); id++)
		put_mapping(out, id, intern_bytes(&tables->mappings, id));
	for (uint32_t id = 1; id < intern_count(&tables->locations); id++)
		put_location(out, tables, id);
	for (uint32_t id = 1; id < intern_count(&tables->functions); id++)
		put_function(out, id, intern_bytes(&tables->functions, id));
	for (uint32_t id = 0; id < intern_count(&tables->strings); id++)
		proto_bytes(out, PPROF_STRING, intern_bytes(&tables->strings, id),
			    intern_size(&tables->strings, id));
}

static int pprof_write(const struct report *report, const struct output_style *style, FILE *out)
{
	struct writer writer = { .report = report };
	CLEANUP(byte_vec_free) byte_vec packed = { 0 };

	location_tables_init(&writer.tables, report, style);
	put_header(&writer);
	for (uint32_t row = 0; row < report->rows.count; row++)
		put_sample(&writer, row);
	put_tables(&writer.out, &writer.tables);
	int error = gzip_compress(writer.out.items, writer.out.count, &packed);

	if (!error)
		fwrite(packed.items, 1, packed.count, out);
	location_tables_free(&writer.tables);
	vec_free(&writer.out);
	vec_free(&writer.stack);
	return error;
}

/* A protobuf message has no magic number. */
static enum recognition pprof_recognise(struct cursor head)
{
	return input_is_binary(head) ? RECOGNISED_PERHAPS : RECOGNISED_NOT;
}

const struct output_format output_pprof = {
	.name = "pprof",
	.extension = ".pprof",
	.other_extension = ".pb.gz",
	.is_binary = true,
	.write = pprof_write,
	.recognise = pprof_recognise,
	.read = pprof_read,
};
