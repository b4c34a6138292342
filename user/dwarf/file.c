#include "dwarf/file.h"

#include <dwarf.h>

#include "dwarf/entry.h"
#include "dwarf/functions.h"
#include "dwarf/lines.h"

#define HEADER_MAX_BYTES 64
#define UNITS_MAX_COUNT (4 << 20)

struct dwarf_file *dwarf_file_new(struct object *object, enum dwarf_role role)
{
	static const char *const names[SECTION_COUNT] = { "info",	 "abbrev", "str",
							  "str_offsets", "line",   "line_str",
							  "addr",	 "ranges", "rnglists",
							  "aranges" };
	struct dwarf_file *file = xcalloc(1, sizeof(*file));

	file->owns_object = role != DWARF_MAIN;
	file->object = file->owns_object ? object_ref(object) : object;
	for (int i = 0; i < SECTION_COUNT; i++) {
		char name[32];

		snprintf(name, sizeof(name), ".debug_%s%s", names[i],
			 role == DWARF_SPLIT ? ".dwo" : "");
		file->sections[i] = pages_of_section(object, object_section(object, name));
	}
	return file;
}

static void unit_free(struct unit *unit)
{
	if (!unit)
		return;
	function_index_free(unit->functions);
	line_table_free(unit->lines);
	free(unit->folder);
	free(unit->split_name);
	free(unit);
}

void dwarf_file_free(struct dwarf_file *file)
{
	if (!file)
		return;
	vec_each(&file->units, slot)
		unit_free(slot->unit);
	vec_free(&file->units);
	abbrev_tables_free(file);
	for (int i = 0; i < SECTION_COUNT; i++)
		pages_free(&file->sections[i]);
	if (file->owns_object)
		object_unref(file->object);
	free(file);
}

uint64_t dwarf_read_length(struct cursor *cursor, struct encoding *encoding)
{
	uint64_t length = cursor_u32(cursor);

	encoding->offset_size = length == UINT32_MAX ? 8 : 4;
	return length == UINT32_MAX ? cursor_u64(cursor) : length;
}

/* Sets unit->end whenever the length is valid, so that a scan can skip a unit that we reject. */
static bool read_header(struct dwarf_file *file, uint64_t offset, struct unit *unit)
{
	struct pages *info = &file->sections[SECTION_INFO];
	struct cursor cursor = pages_read(info, offset, HEADER_MAX_BYTES);
	struct encoding *encoding = &unit->encoding;

	*unit = (struct unit){ .file = file, .offset = offset };
	uint64_t length = dwarf_read_length(&cursor, encoding);

	if (!length || cursor.failed || length > info->size - offset - cursor_offset(&cursor))
		return false;
	unit->end = offset + cursor_offset(&cursor) + length;
	encoding->version = cursor_unsigned(&cursor, 2);
	uint8_t type = encoding->version >= 5 ? cursor_u8(&cursor) : DW_UT_compile;

	if (encoding->version >= 5)
		encoding->address_size = cursor_u8(&cursor);
	unit->abbrev_offset = cursor_unsigned(&cursor, encoding->offset_size);
	if (encoding->version < 5)
		encoding->address_size = cursor_u8(&cursor);
	if (type == DW_UT_skeleton || type == DW_UT_split_compile)
		unit->split_id = cursor_u64(&cursor);
	if (type == DW_UT_type || type == DW_UT_split_type)
		cursor_skip(&cursor, 8 + encoding->offset_size);
	unit->root_offset = offset + cursor_offset(&cursor);
	return !cursor.failed && encoding->version >= 2 && encoding->version <= 5 &&
	       (encoding->address_size == 4 || encoding->address_size == 8);
}

static void take_base(uint64_t *base, const struct value *value)
{
	if (value->form)
		*base = value->number;
}

static char *copy_string(struct unit *unit, const struct value *value)
{
	const char *text = value_string(unit, value);

	return text ? xstrdup(text) : NULL;
}

static void read_root(struct unit *unit)
{
	struct entry root;

	if (!entry_read_at(unit, unit->root_offset, &root))
		return;
	const struct value *values = root.values;

	take_base(&unit->addr_base, &values[FIELD_ADDR_BASE]);
	take_base(&unit->str_offsets_base, &values[FIELD_STR_OFFSETS_BASE]);
	take_base(&unit->rnglists_base, &values[FIELD_RNGLISTS_BASE]);
	take_base(&unit->ranges_base, &values[FIELD_RANGES_BASE]);
	take_base(&unit->split_id, &values[FIELD_SPLIT_ID]);
	if (values[FIELD_LOW_PC].form)
		unit->base_address = value_address(unit, &values[FIELD_LOW_PC]);
	unit->has_lines = values[FIELD_LINES].form;
	unit->line_offset = values[FIELD_LINES].number;
	unit->language = values[FIELD_LANGUAGE].number;
	unit->folder = copy_string(unit, &values[FIELD_FOLDER]);
	unit->split_name = copy_string(unit, &values[FIELD_SPLIT_NAME]);
}

/* Returns NULL if the header is invalid, or the unit was opened before. */
static struct unit *open_unit(struct unit_slot *slot, struct dwarf_file *file)
{
	struct unit header;

	if (slot->unit || !read_header(file, slot->offset, &header))
		return NULL;
	slot->unit = xcalloc(1, sizeof(*slot->unit));
	*slot->unit = header;
	return slot->unit;
}

static struct unit_slot *find_slot(struct dwarf_file *file, uint64_t offset)
{
	while (offset >= file->scanned_end) {
		struct unit header;

		read_header(file, file->scanned_end, &header);
		if (!header.end || file->units.count == UNITS_MAX_COUNT)
			return NULL;
		vec_push(&file->units, { .offset = header.offset });
		file->scanned_end = header.end;
	}
	return &file->units.items[vec_rank(&file->units, offset, offset) - 1];
}

void dwarf_file_scan(struct dwarf_file *file)
{
	find_slot(file, UINT64_MAX);
}

struct unit *dwarf_file_unit_at(struct dwarf_file *file, uint64_t offset)
{
	struct unit_slot *slot = find_slot(file, offset);

	if (slot && open_unit(slot, file))
		read_root(slot->unit);
	return slot ? slot->unit : NULL;
}

struct unit *dwarf_file_split_unit(struct dwarf_file *file, const struct contribution *parts,
				   struct unit *skeleton)
{
	struct unit_slot *slot = find_slot(file, parts->info);
	struct unit *unit = slot ? open_unit(slot, file) : NULL;

	if (!unit)
		return NULL;
	/*
	 * A split unit has no attributes for these bases. In DWARF 5 they follow each table's
	 * header.
	 */
	size_t header_size = unit->encoding.version >= 5 ? 2 * unit->encoding.offset_size : 0;

	unit->abbrev_offset += parts->abbrev;
	unit->str_offsets_base = parts->str_offsets + header_size;
	unit->rnglists_base = parts->rnglists + header_size + 4;
	unit->base_address = skeleton->base_address;
	unit->skeleton = skeleton;
	read_root(unit);
	return unit;
}
