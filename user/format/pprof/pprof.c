/*
 * pprof: a gzipped Profile message, with one sample a row. Profiles that are joined make one
 * profile, so each sample is packed as a profile of its own, and the tables follow.
 */
#include "format/pprof/pprof.h"

#include <pprof.pb-c.h>

#include "encode/gzip.h"
#include "encode/protobuf.h"
#include "format/json/json.h"
#include "format/locations.h"
#include "report/declare.h"
#include "report/samples.h"
#include "report/view.h"
#include "report/waits.h"
#include "report/wakers.h"

struct writer {
	const struct report *report;
	struct location_tables tables;
	struct protobuf_pool pool;
	byte_vec out, packed_sample;
	u32_vec stack;
};

static uint32_t string_of(struct writer *writer, uint32_t id)
{
	return location_tables_string(&writer->tables, report_string(writer->report, id));
}

static Pprof__ValueType *make_type(struct writer *writer, int index)
{
	Pprof__ValueType *type = protobuf_new(&writer->pool, &pprof__value_type__descriptor);

	type->name = string_of(writer, writer->report->sample_types.items[index].name);
	type->unit = string_of(writer, writer->report->sample_types.items[index].unit);
	return type;
}

static void add_comment(struct writer *writer, Pprof__Profile *profile, const char *name,
			const char *text)
{
	AUTO_FREE char *comment = xasprintf(PPROF_COMMENT_PREFIX "%s: %s", name, text);

	if (*text)
		protobuf_push(&writer->pool, profile, comments,
			      location_tables_string(&writer->tables, comment));
}

static void add_comments(struct writer *writer, Pprof__Profile *profile)
{
	const struct report *report = writer->report;

	for (size_t i = 0; i < REPORT_LABEL_COUNT; i++)
		add_comment(writer, profile, json_label_names[i],
			    report_string(report, report->labels.all[i]));
	add_comment(writer, profile, "layout", layout_names[report->layout]);
	for (int bit = 0; bit < TRAIT_COUNT; bit++)
		if (report->traits & 1U << bit)
			add_comment(writer, profile, "trait", trait_names[bit]);
	vec_each(&report->sample_types, type)
		if (type->is_level)
			add_comment(writer, profile, "level", report_string(report, type->name));
	if (report->lost)
		add_comment(writer, profile, "lost", format_integer(report->lost).text);
	vec_each(&report->notes, note)
		add_comment(writer, profile, "note", report_string(report, *note));
}

static void put_header(struct writer *writer)
{
	const struct report *report = writer->report;
	/* In pprof's views, the time that calls took is of more use than their count. */
	int shown = report_is_in_ns(report) ? report->value_index : report_weight_index(report);
	Pprof__Profile profile = PPROF__PROFILE__INIT;

	for (int type = 0; type < (int)report->sample_types.count; type++)
		protobuf_push(&writer->pool, &profile, sample_types, make_type(writer, type));
	profile.default_sample_type = string_of(writer, report->sample_types.items[shown].name);
	profile.period_type = make_type(writer, report_weight_index(report));
	/* By Go's custom, which Pyroscope's names of heap profiles follow. */
	if (streq(report_weight_unit(report), UNIT_BYTES) &&
	    has_suffix(report_string(report, report->sample_types.items[shown].name), "_space"))
		profile.period_type->name = location_tables_string(&writer->tables, "space");
	profile.period = (int64_t)report->period;
	profile.start_unix_ns = (int64_t)report->start_unix_ns;
	profile.duration_ns = (int64_t)report->duration_ns;
	add_comments(writer, &profile);
	protobuf_append(&writer->out, &profile.base);
}

static void add_text_label(struct writer *writer, Pprof__Sample *sample, const char *name,
			   const char *text)
{
	Pprof__Label *label = protobuf_new(&writer->pool, &pprof__label__descriptor);

	label->key = location_tables_string(&writer->tables, name);
	label->text = location_tables_string(&writer->tables, text);
	protobuf_push(&writer->pool, sample, labels, label);
}

static void add_label(struct writer *writer, Pprof__Sample *sample, const char *name,
		      struct key key)
{
	struct short_text buffer;

	if (key.type == KEY_NULL)
		return;
	Pprof__Label *label = protobuf_new(&writer->pool, &pprof__label__descriptor);

	label->key = location_tables_string(&writer->tables, name);
	if (key.type != KEY_SIGNED)
		label->text = location_tables_string(&writer->tables,
						     key_text(writer->report, key, &buffer));
	else if (key.bits)
		label->number = (int64_t)key.bits;
	else /* Readers drop a zero that has no unit, and take the key as the unit of the rest. */
		label->number_unit = label->key;
	protobuf_push(&writer->pool, sample, labels, label);
}

/* A sample has only one stack, so its waker and its holder are labels: ROLE and ROLE_function. */
static void add_waker(struct writer *writer, Pprof__Sample *sample, const char *role, uint32_t id)
{
	const struct waker *waker = report_waker(writer->report, id);

	if (!waker)
		return;
	AUTO_FREE char *key = xasprintf("%s_function", role);
	AUTO_FREE char *place = wait_place(writer->report, waker->stack);

	add_text_label(writer, sample, role, waker_name(writer->report, waker));
	if (waker->kind == WAKER_TRACED)
		add_text_label(writer, sample, key, place);
}

static void put_sample(struct writer *writer, uint32_t row)
{
	const struct report *report = writer->report;
	const struct row_id *id = report_row_id(report, row);
	Pprof__Profile profile = PPROF__PROFILE__INIT;
	Pprof__Sample sample = PPROF__SAMPLE__INIT;

	location_tables_stack(&writer->tables, row, &writer->stack);
	vec_each(&writer->stack, location)
		protobuf_push(&writer->pool, &sample, location_ids, *location);
	for (int type = 0; type < (int)report->sample_types.count; type++)
		protobuf_push(&writer->pool, &sample, values,
			      report_sample(report, &report->rows.items[row], type));
	if (report_names_rows(report))
		add_label(writer, &sample, PPROF_NAME_LABEL, (struct key){ id->name, KEY_STRING });
	for (size_t i = 0; i < report->key_names.count; i++)
		add_label(writer, &sample, report_string(report, report->key_names.items[i]),
			  id->keys[i]);
	if (id->cut_reason)
		add_label(writer, &sample, PPROF_CUT_LABEL,
			  (struct key){ id->cut_reason, KEY_STRING });
	add_waker(writer, &sample, "waker", id->waker);
	add_waker(writer, &sample, "holder", id->holder);
	writer->packed_sample.count = 0;
	protobuf_append(&writer->packed_sample, &sample.base);
	protobuf_push(
		&writer->pool, &profile, samples,
		(ProtobufCBinaryData){ writer->packed_sample.count, writer->packed_sample.items });
	protobuf_append(&writer->out, &profile.base);
	protobuf_pool_free(&writer->pool);
}

static Pprof__Mapping *make_mapping(struct writer *writer, uint32_t id)
{
	const struct mapping *from = intern_bytes(&writer->tables.mappings, id);
	Pprof__Mapping *mapping = protobuf_new(&writer->pool, &pprof__mapping__descriptor);

	mapping->id = id;
	/* From zero to the end of memory tells pprof that addresses are the ELF file's own. */
	mapping->limit = UINT64_MAX;
	mapping->file = from->file;
	mapping->build_id = from->build_id;
	/* Otherwise a reader would name the frames again, from whatever file now has that path. */
	mapping->has_functions = mapping->has_files = true;
	mapping->has_lines = mapping->has_inlined_frames = true;
	return mapping;
}

static Pprof__Location *make_location(struct writer *writer, uint32_t id)
{
	const struct location *from = intern_bytes(&writer->tables.locations, id);
	Pprof__Location *location = protobuf_new(&writer->pool, &pprof__location__descriptor);

	location->id = id;
	location->mapping_id = from->mapping;
	location->address = from->elf_vaddr;
	for (size_t i = 0; i < location_line_count(&writer->tables, id); i++) {
		Pprof__Line *line = protobuf_new(&writer->pool, &pprof__line__descriptor);

		line->function_id = from->lines[i].function;
		line->number = from->lines[i].line;
		protobuf_push(&writer->pool, location, lines, line);
	}
	return location;
}

/* pprof simplifies a name that equals its symbol, so a plain name goes without one. */
static Pprof__Function *make_function(struct writer *writer, uint32_t id)
{
	const struct function *from = intern_bytes(&writer->tables.functions, id);
	Pprof__Function *function = protobuf_new(&writer->pool, &pprof__function__descriptor);

	function->id = id;
	function->name = from->name;
	function->symbol = from->symbol;
	function->file = from->file;
	return function;
}

static void put_tables(struct writer *writer)
{
	const struct location_tables *tables = &writer->tables;
	Pprof__Profile profile = PPROF__PROFILE__INIT;

	for (uint32_t id = 1; id < intern_count(&tables->mappings); id++)
		protobuf_push(&writer->pool, &profile, mappings, make_mapping(writer, id));
	for (uint32_t id = 1; id < intern_count(&tables->locations); id++)
		protobuf_push(&writer->pool, &profile, locations, make_location(writer, id));
	for (uint32_t id = 1; id < intern_count(&tables->functions); id++)
		protobuf_push(&writer->pool, &profile, functions, make_function(writer, id));
	profile.strings = protobuf_entries(&writer->pool, &tables->strings);
	profile.n_strings = intern_count(&tables->strings);
	protobuf_append(&writer->out, &profile.base);
}

static void writer_free(struct writer *writer)
{
	location_tables_free(&writer->tables);
	protobuf_pool_free(&writer->pool);
	vec_free(&writer->out);
	vec_free(&writer->packed_sample);
	vec_free(&writer->stack);
}

static int pprof_write(const struct report *report, const struct output_style *style, FILE *out)
{
	CLEANUP(writer_free) struct writer writer = { .report = report };
	CLEANUP(byte_vec_free) byte_vec compressed = { 0 };

	location_tables_init(&writer.tables, report, style);
	put_header(&writer);
	for (uint32_t row = 0; row < report->rows.count; row++)
		put_sample(&writer, row);
	put_tables(&writer);
	int error = gzip_compress(writer.out.items, writer.out.count, &compressed);

	if (!error)
		fwrite(compressed.items, 1, compressed.count, out);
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
