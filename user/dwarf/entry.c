#include "dwarf/entry.h"

#include <dwarf.h>

#define ABBREVS_MAX_COUNT (1 << 20)
#define ABBREV_MAX_BYTES KIB
/* We first read the usual size, and more only for an entry with a long inline string. */
#define ENTRY_USUAL_BYTES 256
#define ENTRY_MAX_BYTES (128 * KIB)
#define VARIABLE (-1)

struct attribute {
	int64_t constant; /* of DW_FORM_implicit_const */
	uint16_t form;
	uint8_t field; /* FIELD_COUNT for an attribute that we skip */
};

struct abbrev {
	uint64_t code;
	uint32_t tag, first_attribute;
	uint16_t attribute_count;
	int16_t size; /* of all its values, or VARIABLE */
	bool has_children;
};

/* An abbreviation table. It is parsed lazily, as far as the highest code that was needed. */
struct abbrev_table {
	struct table_key {
		uint64_t offset, encoding;
	} key;
	uint64_t unread_offset;
	bool has_ended;
	VEC(struct abbrev) abbrevs; /* sorted */
	VEC(struct attribute) attributes;
	UT_hash_handle hh;
};

static void abbrev_table_free(struct abbrev_table *table)
{
	vec_free(&table->abbrevs);
	vec_free(&table->attributes);
	free(table);
}

void abbrev_tables_free(struct dwarf_file *file)
{
	hash_release_all(file->abbrev_tables, abbrev_table_free);
}

static enum field field_of(uint64_t attribute)
{
	static const uint16_t fields[][2] = {
		{ DW_AT_name, FIELD_NAME },
		{ DW_AT_linkage_name, FIELD_LINKAGE_NAME },
		{ DW_AT_MIPS_linkage_name, FIELD_LINKAGE_NAME },
		{ DW_AT_abstract_origin, FIELD_ORIGIN },
		{ DW_AT_specification, FIELD_ORIGIN },
		{ DW_AT_low_pc, FIELD_LOW_PC },
		{ DW_AT_high_pc, FIELD_HIGH_PC },
		{ DW_AT_ranges, FIELD_RANGES },
		{ DW_AT_call_file, FIELD_CALL_FILE },
		{ DW_AT_call_line, FIELD_CALL_LINE },
		{ DW_AT_inline, FIELD_INLINE },
		{ DW_AT_stmt_list, FIELD_LINES },
		{ DW_AT_language, FIELD_LANGUAGE },
		{ DW_AT_comp_dir, FIELD_FOLDER },
		{ DW_AT_dwo_name, FIELD_SPLIT_NAME },
		{ DW_AT_GNU_dwo_name, FIELD_SPLIT_NAME },
		{ DW_AT_GNU_dwo_id, FIELD_SPLIT_ID },
		{ DW_AT_addr_base, FIELD_ADDR_BASE },
		{ DW_AT_GNU_addr_base, FIELD_ADDR_BASE },
		{ DW_AT_str_offsets_base, FIELD_STR_OFFSETS_BASE },
		{ DW_AT_rnglists_base, FIELD_RNGLISTS_BASE },
		{ DW_AT_GNU_ranges_base, FIELD_RANGES_BASE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (fields[i][0] == attribute)
			return fields[i][1];
	return FIELD_COUNT;
}

static inline int form_size(uint32_t form, const struct encoding *encoding)
{
	switch (form) {
	case DW_FORM_flag_present:
	case DW_FORM_implicit_const:
		return 0;
	case DW_FORM_data1:
	case DW_FORM_ref1:
	case DW_FORM_flag:
		return 1;
	case DW_FORM_data2:
	case DW_FORM_ref2:
		return 2;
	case DW_FORM_data4:
	case DW_FORM_ref4:
	case DW_FORM_ref_sup4:
		return 4;
	case DW_FORM_data8:
	case DW_FORM_ref8:
	case DW_FORM_ref_sig8:
	case DW_FORM_ref_sup8:
		return 8;
	case DW_FORM_data16:
		return 16;
	case DW_FORM_strx1 ... DW_FORM_strx4:
		return (int)form - DW_FORM_strx1 + 1;
	case DW_FORM_addrx1 ... DW_FORM_addrx4:
		return (int)form - DW_FORM_addrx1 + 1;
	case DW_FORM_addr:
		return encoding->address_size;
	case DW_FORM_ref_addr:
		return encoding->version == 2 ? encoding->address_size : encoding->offset_size;
	case DW_FORM_strp:
	case DW_FORM_line_strp:
	case DW_FORM_sec_offset:
	case DW_FORM_strp_sup:
	case DW_FORM_GNU_strp_alt:
	case DW_FORM_GNU_ref_alt:
		return encoding->offset_size;
	default:
		return VARIABLE;
	}
}

static uint64_t read_fixed(struct cursor *cursor, int size)
{
	/* With a constant size, the copy is one instruction. */
	if (size == 4)
		return cursor_u32(cursor);
	if (size == 1)
		return cursor_u8(cursor);
	if (size <= 8)
		return cursor_unsigned(cursor, size);
	cursor_skip(cursor, size);
	return 0;
}

struct value value_read(struct cursor *cursor, uint32_t form, const struct encoding *encoding)
{
	struct value value = { .form = form == DW_FORM_indirect ? cursor_uleb(cursor) : form };
	int size = form_size(value.form, encoding);

	if (size != VARIABLE) {
		value.number = read_fixed(cursor, size);
		return value;
	}
	switch (value.form) {
	case DW_FORM_string:
		value.text = cursor_string(cursor);
		break;
	case DW_FORM_sdata:
		value.number = cursor_sleb(cursor);
		break;
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_GNU_str_index:
		value.number = cursor_uleb(cursor);
		break;
	case DW_FORM_block:
	case DW_FORM_exprloc:
		cursor_skip(cursor, cursor_uleb(cursor));
		break;
	case DW_FORM_block1:
		cursor_skip(cursor, cursor_u8(cursor));
		break;
	case DW_FORM_block2:
	case DW_FORM_block4:
		cursor_skip(cursor, cursor_unsigned(cursor, value.form == DW_FORM_block2 ? 2 : 4));
		break;
	default:
		cursor_fail(cursor);
	}
	return value;
}

static uint64_t read_indexed(struct pages *section, uint64_t base, uint64_t index, size_t size)
{
	struct cursor cursor = pages_read(section, base + index * size, size);

	return cursor_unsigned(&cursor, size);
}

static const char *string_of(struct unit *unit, const struct value *value)
{
	struct pages *sections = unit->file->sections;
	struct dwarf_file *shared = unit->file->shared;

	switch (value->form) {
	case DW_FORM_string:
		return value->text;
	case DW_FORM_strp:
		return pages_string(&sections[SECTION_STR], value->number);
	case DW_FORM_line_strp:
		return pages_string(&sections[SECTION_LINE_STR], value->number);
	case DW_FORM_strp_sup:
	case DW_FORM_GNU_strp_alt:
		return shared ? pages_string(&shared->sections[SECTION_STR], value->number) : "";
	case DW_FORM_strx:
	case DW_FORM_strx1 ... DW_FORM_strx4:
	case DW_FORM_GNU_str_index:
		return pages_string(&sections[SECTION_STR],
				    read_indexed(&sections[SECTION_STR_OFFSETS],
						 unit->str_offsets_base, value->number,
						 unit->encoding.offset_size));
	default:
		return "";
	}
}

const char *value_string(struct unit *unit, const struct value *value)
{
	const char *text = string_of(unit, value);

	return *text ? text : NULL;
}

bool value_is_address(const struct value *value)
{
	return value->form == DW_FORM_addr || value->form == DW_FORM_addrx ||
	       value->form == DW_FORM_GNU_addr_index ||
	       (value->form >= DW_FORM_addrx1 && value->form <= DW_FORM_addrx4);
}

uint64_t value_address(struct unit *unit, const struct value *value)
{
	struct unit *holder = unit->skeleton ?: unit;

	if (value->form == DW_FORM_addr)
		return value->number;
	return read_indexed(&holder->file->sections[SECTION_ADDR], holder->addr_base, value->number,
			    unit->encoding.address_size);
}

static struct abbrev_table *find_table(struct unit *unit)
{
	struct abbrev_table *table;
	struct table_key key;

	/* uthash hashes the padding too. */
	memset(&key, 0, sizeof(key));
	key.offset = unit->abbrev_offset;
	memcpy(&key.encoding, &unit->encoding, sizeof(unit->encoding));
	HASH_FIND(hh, unit->file->abbrev_tables, &key, sizeof(key), table);
	if (!table) {
		table = xcalloc(1, sizeof(*table));
		table->key = key;
		table->unread_offset = key.offset;
		HASH_ADD(hh, unit->file->abbrev_tables, key, sizeof(key), table);
	}
	return table;
}

static void read_abbrev(struct unit *unit, struct abbrev_table *table)
{
	struct cursor cursor = pages_read(&unit->file->sections[SECTION_ABBREV],
					  table->unread_offset, ABBREV_MAX_BYTES);
	struct abbrev abbrev = { .code = cursor_uleb(&cursor),
				 .first_attribute = table->attributes.count };

	abbrev.tag = cursor_uleb(&cursor);
	abbrev.has_children = cursor_u8(&cursor);
	while (abbrev.code) {
		uint64_t name = cursor_uleb(&cursor);
		struct attribute attribute = { .form = cursor_uleb(&cursor),
					       .field = field_of(name) };
		int size = form_size(attribute.form, &unit->encoding);

		if (!attribute.form)
			break;
		if (attribute.form == DW_FORM_implicit_const)
			attribute.constant = cursor_sleb(&cursor);
		abbrev.size =
			size == VARIABLE || abbrev.size == VARIABLE ? VARIABLE : abbrev.size + size;
		abbrev.attribute_count++;
		vec_push(&table->attributes, attribute);
	}
	table->unread_offset += cursor_offset(&cursor);
	table->has_ended = !abbrev.code || cursor.failed ||
			   table->attributes.count >= ABBREVS_MAX_COUNT ||
			   table->abbrevs.count >= ABBREVS_MAX_COUNT;
	if (!table->has_ended)
		vec_insert(&table->abbrevs, vec_rank(&table->abbrevs, code, abbrev.code), abbrev);
}

/* The result is valid until the next call. */
static const struct abbrev *find_abbrev(struct unit *unit, uint64_t code)
{
	struct abbrev_table *table = unit->abbrevs ?: (unit->abbrevs = find_table(unit));

	if (code - 1 < table->abbrevs.count && table->abbrevs.items[code - 1].code == code)
		return &table->abbrevs.items[code - 1];
	for (;; read_abbrev(unit, table)) {
		size_t rank = vec_rank(&table->abbrevs, code, code);

		if (rank && table->abbrevs.items[rank - 1].code == code)
			return &table->abbrevs.items[rank - 1];
		if (table->has_ended)
			return NULL;
	}
}

/* With a NULL entry, the values are only skipped. */
static void read_values(struct unit *unit, const struct abbrev *abbrev, struct cursor *cursor,
			struct entry *entry)
{
	if (entry) {
		entry->tag = abbrev->tag;
		memset(entry->values, 0, sizeof(entry->values));
	}
	for (size_t i = 0; i < abbrev->attribute_count; i++) {
		const struct attribute *attribute =
			&unit->abbrevs->attributes.items[abbrev->first_attribute + i];
		struct value value = value_read(cursor, attribute->form, &unit->encoding);

		if (attribute->form == DW_FORM_implicit_const)
			value.number = attribute->constant;
		if (entry && attribute->field < FIELD_COUNT)
			entry->values[attribute->field] = value;
	}
}

bool entry_read_at(struct unit *unit, uint64_t offset, struct entry *entry)
{
	if (offset < unit->root_offset || offset >= unit->end)
		return false;
	for (size_t size = ENTRY_USUAL_BYTES; size <= ENTRY_MAX_BYTES; size *= 8) {
		struct cursor cursor = pages_read(&unit->file->sections[SECTION_INFO], offset,
						  MIN(size, unit->end - offset));
		const struct abbrev *abbrev = find_abbrev(unit, cursor_uleb(&cursor));

		if (!abbrev)
			break;
		entry->offset = offset;
		read_values(unit, abbrev, &cursor, entry);
		if (!cursor.failed)
			return true;
	}
	return false;
}

bool entry_follow_origin(struct unit **unit, struct entry *entry)
{
	const struct value *origin = &entry->values[FIELD_ORIGIN];
	struct dwarf_file *file = (*unit)->file;
	uint64_t offset = origin->number;

	switch (origin->form) {
	case DW_FORM_ref1 ... DW_FORM_ref_udata:
		return entry_read_at(*unit, (*unit)->offset + offset, entry);
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_ref_sup4:
	case DW_FORM_ref_sup8:
		file = file->shared;
		break;
	case DW_FORM_ref_addr:
		break;
	default:
		return false;
	}
	struct unit *other = file ? dwarf_file_unit_at(file, offset) : NULL;

	*unit = other ?: *unit;
	return other && entry_read_at(other, offset, entry);
}

struct entry_walk entry_walk_from(struct unit *unit, uint64_t offset, uint64_t end)
{
	return (struct entry_walk){
		unit, offset,
		pages_read(&unit->file->sections[SECTION_INFO], offset, end - MIN(offset, end)), 0
	};
}

bool entry_walk_next(struct entry_walk *walk, bool wants_calls, struct entry *entry)
{
	struct cursor *cursor = &walk->cursor;
	int least_depth = walk->depth;

	while (cursor_left(cursor) && (walk->depth > 0 || !cursor_offset(cursor))) {
		uint64_t offset = walk->offset + cursor_offset(cursor);
		uint64_t code = *cursor->at < 0x80 ? cursor_u8(cursor) : cursor_uleb(cursor);

		if (!code) {
			walk->depth--;
			least_depth = MIN(least_depth, walk->depth);
			continue;
		}
		const struct abbrev *abbrev = find_abbrev(walk->unit, code);

		if (!abbrev)
			break;
		walk->depth += abbrev->has_children;
		if (abbrev->tag == DW_TAG_subprogram ||
		    (wants_calls && abbrev->tag == DW_TAG_inlined_subroutine)) {
			entry->offset = offset;
			entry->depth = walk->depth - abbrev->has_children;
			entry->shared_depth = least_depth;
			read_values(walk->unit, abbrev, cursor, entry);
			return !cursor->failed;
		}
		if (abbrev->size == VARIABLE)
			read_values(walk->unit, abbrev, cursor, NULL);
		else
			cursor_skip(cursor, abbrev->size);
	}
	return false;
}
