#include "format/otlp/otlp.h"

#include "format/locations.h"
#include "report/samples.h"
#include "report/view.h"
#include "report/waits.h"
#include "report/wakers.h"

struct writer {
	const struct report *report;
	struct protobuf_pool pool;
	struct location_tables tables;
	struct interner attributes, stacks; /* packed messages */
	byte_vec packed;
	u32_vec indexes; /* of the attributes that are being gathered */
	u32_vec locations;
};

static uint32_t intern_message(struct writer *writer, struct interner *table,
			       const ProtobufCMessage *message)
{
	writer->packed.count = 0;
	protobuf_append(&writer->packed, message);
	return intern(table, writer->packed.items, writer->packed.count);
}

static void gather(struct writer *writer, const char *name, Otlp__Value *value)
{
	Otlp__TableAttribute attribute = OTLP__TABLE_ATTRIBUTE__INIT;

	attribute.key = location_tables_string(&writer->tables, name);
	attribute.value = value;
	vec_push(&writer->indexes, intern_message(writer, &writer->attributes, &attribute.base));
}

/* These two gather an attribute, unless it has no value. */
static void gather_key(struct writer *writer, const char *name, struct key key)
{
	CLEANUP(protobuf_pool_free) struct protobuf_pool pool = { 0 };

	if (key.type != KEY_NULL)
		gather(writer, name, otlp_key(&pool, writer->report, key));
}

static void gather_text(struct writer *writer, const char *name, const char *text)
{
	CLEANUP(protobuf_pool_free) struct protobuf_pool pool = { 0 };

	if (*text)
		gather(writer, name, otlp_text(&pool, text));
}

static uint32_t *take_gathered(struct writer *writer, size_t *count)
{
	*count = writer->indexes.count;
	writer->indexes.count = 0;
	return protobuf_copy(&writer->pool, writer->indexes.items, *count * sizeof(uint32_t));
}

static uint32_t add_stack(struct writer *writer, uint32_t row)
{
	Otlp__Stack stack = OTLP__STACK__INIT;

	location_tables_stack(&writer->tables, row, &writer->locations);
	stack.locations = writer->locations.items;
	stack.n_locations = writer->locations.count;
	return intern_message(writer, &writer->stacks, &stack.base);
}

/* A sample has only one stack, so its waker and its holder are attributes. */
static void gather_waker(struct writer *writer, const char *role, uint32_t id)
{
	const struct waker *waker = report_waker(writer->report, id);

	if (!waker)
		return;
	AUTO_FREE char *key = xasprintf("%s_function", role);
	AUTO_FREE char *place = wait_place(writer->report, waker->stack);

	gather_text(writer, role, waker_name(writer->report, waker));
	if (waker->kind == WAKER_TRACED)
		gather_text(writer, key, place);
}

static Otlp__Sample *make_sample(struct writer *writer, uint32_t row, int64_t value)
{
	const struct report *report = writer->report;
	const struct row_id *id = report_row_id(report, row);
	Otlp__Sample *sample = protobuf_new(&writer->pool, &otlp__sample__descriptor);

	sample->stack = add_stack(writer, row);
	if (report_names_rows(report))
		gather_text(writer, "tracer.name", report_string(report, id->name));
	for (size_t i = 0; i < report->key_names.count; i++)
		gather_key(writer, otlp_key_name(report_string(report, report->key_names.items[i])),
			   id->keys[i]);
	gather_text(writer, "tracer.incomplete", report_string(report, id->cut_reason));
	gather_waker(writer, "tracer.waker", id->waker);
	gather_waker(writer, "tracer.holder", id->holder);
	sample->attributes = take_gathered(writer, &sample->n_attributes);
	protobuf_push(&writer->pool, sample, values, value);
	return sample;
}

static Otlp__ValueType *make_type(struct writer *writer, int index)
{
	const struct report *report = writer->report;
	const struct sample_type *from = &report->sample_types.items[index];
	Otlp__ValueType *type = protobuf_new(&writer->pool, &otlp__value_type__descriptor);

	type->name = location_tables_string(&writer->tables, report_string(report, from->name));
	type->unit = location_tables_string(&writer->tables, report_string(report, from->unit));
	return type;
}

/*
 * Receivers add up all that they get as CPU time, so a profile's count and value are never both
 * sent: the samples are if their period is fixed, and otherwise the sums. -1 if all types are sent.
 */
static int redundant_type(const struct report *report)
{
	if (!report_divides_by_stack(report) || report->value_index < 0 ||
	    report->count_index < 0 || report_has_more_samples(report))
		return -1;
	return report->period && report_has_trait(report, TRAIT_SAMPLED) ? report->value_index :
									   report->count_index;
}

/* Receivers multiply samples by the period, so one that stands for several counts as those. */
static int64_t sent_value(const struct report *report, const struct row *row, int type)
{
	if (type != report->count_index || report->value_index < 0 ||
	    redundant_type(report) != report->value_index)
		return report_sample(report, row, type);
	return (int64_t)((row->value.sum + report->period / 2) / report->period);
}

static Otlp__Profile *make_profile(struct writer *writer, int type)
{
	const struct report *report = writer->report;
	Otlp__Profile *profile = protobuf_new(&writer->pool, &otlp__profile__descriptor);

	profile->sample_type = make_type(writer, type);
	for (uint32_t row = 0; row < report->rows.count; row++) {
		int64_t value = sent_value(report, &report->rows.items[row], type);

		if (value || !report_hides_row(report, row))
			protobuf_push(&writer->pool, profile, samples,
				      make_sample(writer, row, value));
	}
	profile->start_unix_ns = report->start_unix_ns;
	profile->duration_ns = report->duration_ns;
	profile->period_type = make_type(writer, report_has_trait(report, TRAIT_SAMPLED) ?
							 report_weight_index(report) :
							 type);
	/* Pyroscope names a profile by its period's type, and refuses one without a period. */
	profile->period = (int64_t)report->period ?: 1;
	gather_text(writer, "tracer.command", report_string(report, report->labels.command));
	gather_key(writer, "tracer.lost", key_integer(report->lost));
	profile->attributes = take_gathered(writer, &profile->n_attributes);
	return profile;
}

static Otlp__Mapping *make_mapping(struct writer *writer, uint32_t id)
{
	const struct mapping *from = intern_bytes(&writer->tables.mappings, id);
	Otlp__Mapping *mapping = protobuf_new(&writer->pool, &otlp__mapping__descriptor);

	mapping->limit = id ? UINT64_MAX : 0;
	mapping->file = from->file;
	gather_text(writer, "process.executable.build_id.gnu",
		    intern_bytes(&writer->tables.strings, from->build_id));
	mapping->attributes = take_gathered(writer, &mapping->n_attributes);
	return mapping;
}

static Otlp__Location *make_location(struct writer *writer, uint32_t id)
{
	const struct location *from = intern_bytes(&writer->tables.locations, id);
	Otlp__Location *location = protobuf_new(&writer->pool, &otlp__location__descriptor);

	location->mapping = from->mapping;
	location->address = from->elf_vaddr;
	for (size_t i = 0; i < location_line_count(&writer->tables, id); i++) {
		Otlp__Line *line = protobuf_new(&writer->pool, &otlp__line__descriptor);

		line->function = from->lines[i].function;
		line->number = from->lines[i].line;
		protobuf_push(&writer->pool, location, lines, line);
	}
	if (id)
		gather_text(writer, "profile.frame.type",
			    from->frame_type ? report_string(writer->report, from->frame_type) :
					       frame_kind_names[from->kind]);
	location->attributes = take_gathered(writer, &location->n_attributes);
	return location;
}

static Otlp__Function *make_function(struct writer *writer, uint32_t id)
{
	const struct function *from = intern_bytes(&writer->tables.functions, id);
	Otlp__Function *function = protobuf_new(&writer->pool, &otlp__function__descriptor);

	function->name = from->name;
	function->symbol = from->symbol;
	function->file = from->file;
	return function;
}

/* Mappings and locations add attributes and strings, so those come after them. */
static Otlp__Dictionary *make_dictionary(struct writer *writer)
{
	static const uint8_t no_id[16];
	const struct location_tables *tables = &writer->tables;
	struct protobuf_pool *pool = &writer->pool;
	Otlp__Dictionary *dictionary = protobuf_new(pool, &otlp__dictionary__descriptor);
	Otlp__Link *link = protobuf_new(pool, &otlp__link__descriptor);

	for (uint32_t id = 0; id < intern_count(&tables->mappings); id++)
		protobuf_push(pool, dictionary, mappings, make_mapping(writer, id));
	for (uint32_t id = 0; id < intern_count(&tables->locations); id++)
		protobuf_push(pool, dictionary, locations, make_location(writer, id));
	for (uint32_t id = 0; id < intern_count(&tables->functions); id++)
		protobuf_push(pool, dictionary, functions, make_function(writer, id));
	link->trace_id = (ProtobufCBinaryData){ sizeof(no_id), (uint8_t *)no_id };
	link->span_id = (ProtobufCBinaryData){ sizeof(no_id) / 2, (uint8_t *)no_id };
	protobuf_push(pool, dictionary, links, link);
	dictionary->strings = protobuf_entries(pool, &tables->strings);
	dictionary->n_strings = intern_count(&tables->strings);
	dictionary->attributes = protobuf_entries(pool, &writer->attributes);
	dictionary->n_attributes = intern_count(&writer->attributes);
	dictionary->stacks = protobuf_entries(pool, &writer->stacks);
	dictionary->n_stacks = intern_count(&writer->stacks);
	return dictionary;
}

static void writer_free(struct writer *writer)
{
	protobuf_pool_free(&writer->pool);
	location_tables_free(&writer->tables);
	interner_free(&writer->attributes);
	interner_free(&writer->stacks);
	vec_free(&writer->packed);
	vec_free(&writer->indexes);
	vec_free(&writer->locations);
}

void otlp_put_profiles(byte_vec *out, const struct report *report, const struct output_style *style,
		       Otlp__Resource *resource)
{
	CLEANUP(writer_free) struct writer writer = { .report = report };
	Otlp__ProfilesRequest request = OTLP__PROFILES_REQUEST__INIT;
	Otlp__ResourceProfiles of_resource = OTLP__RESOURCE_PROFILES__INIT;
	Otlp__ScopeProfiles of_scope = OTLP__SCOPE_PROFILES__INIT;

	location_tables_init(&writer.tables, report, style);
	intern(&writer.attributes, "", 0);
	intern(&writer.stacks, "", 0);
	for (int type = 0; type < (int)report->sample_types.count; type++)
		if (type != redundant_type(report))
			protobuf_push(&writer.pool, &of_scope, profiles,
				      make_profile(&writer, type));
	of_scope.scope = otlp_scope(&writer.pool);
	of_resource.resource = resource;
	protobuf_push(&writer.pool, &of_resource, scopes, &of_scope);
	protobuf_push(&writer.pool, &request, resources, &of_resource);
	request.dictionary = make_dictionary(&writer);
	protobuf_append(out, &request.base);
}

static int otlp_write(const struct report *report, const struct output_style *style, FILE *out)
{
	CLEANUP(protobuf_pool_free) struct protobuf_pool pool = { 0 };
	CLEANUP(byte_vec_free) byte_vec request = { 0 };
	Otlp__Resource resource = OTLP__RESOURCE__INIT;

	protobuf_push(&pool, &resource, attributes,
		      otlp_attribute(&pool, "service.name", otlp_text(&pool, "unknown_service")));
	otlp_put_profiles(&request, report, style, &resource);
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
