/* Wherever the standard has several ways to say a thing, one is chosen at random. */
#include "dwarf/writer.h"

#include "arch/architecture.h"

#include <dwarf.h>
#include <elf.h>

#include "unit.h"

#define LINE_BASE (-5)
#define LINE_RANGE 14
#define OPCODE_BASE 13
#define CONST_ADD_PC_BYTES ((255 - OPCODE_BASE) / LINE_RANGE)
#define INDEXED_LISTS_MAX_COUNT 512

enum {
	INFO,
	ABBREV,
	STR,
	STR_OFFSETS,
	LINE,
	LINE_STR,
	ADDR,
	RANGES,
	RNGLISTS,
	ARANGES,
	SECTIONS
};

struct writer {
	struct dialect dialect;
	byte_vec sections[SECTIONS];
	/* Of the current unit. */
	size_t unit_offset, abbrev_count, list_count;
	size_t str_offsets_base, addr_base, rnglists_base;
};

static void put_fixed(byte_vec *out, uint64_t value, size_t size)
{
	bytes_put(out, &value, size);
}

static void put_sleb(byte_vec *out, int64_t value)
{
	for (; value < -64 || value >= 64; value >>= 7)
		put_fixed(out, value | 0x80, 1);
	put_fixed(out, value & 0x7f, 1);
}

/* Returns its offset. */
static size_t put_string(byte_vec *out, const char *text)
{
	bytes_put(out, text, strlen(text) + 1);
	return out->count - strlen(text) - 1;
}

static void put_offset(const struct writer *writer, byte_vec *out, uint64_t offset)
{
	put_fixed(out, offset, writer->dialect.offset_size);
}

/* Writes a length for end_table() to fill in, and the version. Returns where the length ends. */
static size_t begin_table(const struct writer *writer, byte_vec *out, int version)
{
	if (writer->dialect.offset_size == 8)
		put_fixed(out, UINT32_MAX, 4);
	put_offset(writer, out, 0);
	put_fixed(out, version, 2);
	return out->count - 2;
}

static void end_table(const struct writer *writer, byte_vec *out, size_t start)
{
	uint64_t length = out->count - start;

	memcpy(out->items + start - writer->dialect.offset_size, &length,
	       writer->dialect.offset_size);
}

static void put_file_names(struct writer *writer, byte_vec *out)
{
	bool is_v5 = writer->dialect.version == 5;

	if (is_v5)
		bytes_put(out, (uint8_t[]){ 1, DW_LNCT_path, DW_FORM_line_strp, 3 }, 4);
	/* Before version 5, folder 0 and file 0 are left out. */
	for (size_t i = !is_v5; i < ARRAY_SIZE(model_folders); i++)
		if (is_v5)
			put_offset(writer, out,
				   put_string(&writer->sections[LINE_STR], model_folders[i]));
		else
			put_string(out, model_folders[i]);
	if (is_v5)
		bytes_put(out,
			  (uint8_t[]){ 3, DW_LNCT_path, DW_FORM_string, DW_LNCT_directory_index,
				       DW_FORM_udata, DW_LNCT_MD5, DW_FORM_data16,
				       MODEL_FILE_COUNT + 1 },
			  8);
	else
		put_fixed(out, 0, 1);
	for (int number = !is_v5; number <= MODEL_FILE_COUNT; number++) {
		put_string(out, model_files[MAX(number, 1) - 1].name);
		bytes_put_varint(out, model_files[MAX(number, 1) - 1].folder);
		/* The checksum, or the time and the size. */
		vec_extend(out, out->count + (is_v5 ? 16 : 2));
	}
	if (!is_v5)
		put_fixed(out, 0, 1);
}

static void put_advance(byte_vec *out, uint64_t bytes)
{
	bool is_fixed = random_below(2);

	put_fixed(out, is_fixed ? DW_LNS_fixed_advance_pc : DW_LNS_advance_pc, 1);
	if (is_fixed)
		put_fixed(out, bytes, 2);
	else
		bytes_put_varint(out, bytes);
}

static void put_row(byte_vec *out, const struct model_row *from, const struct model_row *to)
{
	int64_t lines = (int64_t)to->line - from->line;
	uint64_t bytes = to->address - from->address;

	if (to->file != from->file)
		bytes_put(out, (uint8_t[]){ DW_LNS_set_file, to->file }, 2);
	if (!random_below(5))
		bytes_put(out,
			  (uint8_t[]){ DW_LNS_set_column, 0x85, 1, DW_LNS_negate_stmt, 0, 2,
				       DW_LNE_set_discriminator, 7 },
			  8);
	if (bytes >= CONST_ADD_PC_BYTES && random_below(2)) {
		put_fixed(out, DW_LNS_const_add_pc, 1);
		bytes -= CONST_ADD_PC_BYTES;
	}
	if (lines >= LINE_BASE && lines < LINE_BASE + LINE_RANGE && bytes < CONST_ADD_PC_BYTES) {
		put_fixed(out, OPCODE_BASE + lines - LINE_BASE + LINE_RANGE * bytes, 1);
		return;
	}
	put_advance(out, bytes);
	put_fixed(out, DW_LNS_advance_line, 1);
	put_sleb(out, lines);
	put_fixed(out, DW_LNS_copy, 1);
}

static void put_sequence(byte_vec *out, const struct model_row *rows, size_t count, uint64_t end)
{
	struct model_row state = { rows[0].address, 1, 1 };

	bytes_put(out, (uint8_t[]){ 0, 9, DW_LNE_set_address }, 3);
	put_fixed(out, state.address, 8);
	for (size_t i = 0; i < count; state = rows[i++])
		put_row(out, &state, &rows[i]);
	put_advance(out, end - state.address);
	bytes_put(out, (uint8_t[]){ 0, 1, DW_LNE_end_sequence }, 3);
}

/*
 * The linker leaves the lines of a dropped function at address 0, from where they reach real code.
 */
static void put_dropped_sequence(byte_vec *out)
{
	struct model_row rows[100];

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		rows[i] = (struct model_row){ i * MODEL_END / ARRAY_SIZE(rows), 1, 666 };
	put_sequence(out, rows, ARRAY_SIZE(rows), MODEL_END);
}

static void put_line_table(struct writer *writer, const struct model_unit *unit)
{
	static const uint8_t operand_counts[OPCODE_BASE - 1] = {
		0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1
	};
	byte_vec *out = &writer->sections[LINE];
	size_t table = begin_table(writer, out, writer->dialect.version);

	if (writer->dialect.version == 5)
		put_fixed(out, 8, 2);
	put_offset(writer, out, 0);
	size_t header = out->count;

	bytes_put(out, (uint8_t[]){ 1, 1, 1, (uint8_t)LINE_BASE, LINE_RANGE, OPCODE_BASE }, 6);
	bytes_put(out, operand_counts, sizeof(operand_counts));
	put_file_names(writer, out);
	end_table(writer, out, header);
	for (int region = 0; region < 2; region++)
		put_sequence(out, unit->rows[region].items, unit->rows[region].count,
			     unit->regions[region].end);
	put_dropped_sequence(out);
	end_table(writer, out, table);
}

/* Each entry gets an abbreviation of its own. Returns the entry's offset in .debug_info. */
static size_t begin_entry(struct writer *writer, int tag, bool has_children)
{
	size_t offset = writer->sections[INFO].count;

	if (writer->abbrev_count++)
		put_fixed(&writer->sections[ABBREV], 0, 2);
	bytes_put_varint(&writer->sections[INFO], writer->abbrev_count);
	bytes_put_varint(&writer->sections[ABBREV], writer->abbrev_count);
	bytes_put_varint(&writer->sections[ABBREV], tag);
	put_fixed(&writer->sections[ABBREV], has_children, 1);
	return offset;
}

static void end_children(struct writer *writer)
{
	put_fixed(&writer->sections[INFO], 0, 1);
}

/* Returns where the value is to be written. */
static byte_vec *attribute(struct writer *writer, int name, int form)
{
	bytes_put_varint(&writer->sections[ABBREV], name);
	bytes_put_varint(&writer->sections[ABBREV], form);
	return &writer->sections[INFO];
}

static void put_text(struct writer *writer, int name, const char *text)
{
	byte_vec *offsets = &writer->sections[STR_OFFSETS];

	if (writer->dialect.is_indexed) {
		put_fixed(attribute(writer, name, DW_FORM_strx2),
			  (offsets->count - writer->str_offsets_base) / writer->dialect.offset_size,
			  2);
		put_offset(writer, offsets, put_string(&writer->sections[STR], text));
	} else if (random_below(2)) {
		put_offset(writer, attribute(writer, name, DW_FORM_strp),
			   put_string(&writer->sections[STR], text));
	} else {
		put_string(attribute(writer, name, DW_FORM_string), text);
	}
}

static void put_number(struct writer *writer, int name, uint16_t number)
{
	if (writer->dialect.version == 5 && !random_below(3)) {
		attribute(writer, name, DW_FORM_implicit_const);
		put_sleb(&writer->sections[ABBREV], number);
	} else if (random_below(2)) {
		bytes_put_varint(attribute(writer, name, DW_FORM_udata), number);
	} else {
		put_fixed(attribute(writer, name, DW_FORM_data2), number, 2);
	}
}

static void put_reference(struct writer *writer, int name, size_t offset)
{
	if (random_below(2))
		put_offset(writer, attribute(writer, name, DW_FORM_ref_addr), offset);
	else
		put_fixed(attribute(writer, name, DW_FORM_ref4), offset - writer->unit_offset, 4);
}

static void put_address(struct writer *writer, byte_vec *out, uint64_t address)
{
	byte_vec *table = &writer->sections[ADDR];

	if (writer->dialect.is_indexed)
		bytes_put_varint(out, (table->count - writer->addr_base) / 8);
	put_fixed(writer->dialect.is_indexed ? table : out, address, 8);
}

static void put_address_attribute(struct writer *writer, int name, uint64_t address)
{
	int form = writer->dialect.is_indexed ? DW_FORM_addrx : DW_FORM_addr;

	put_address(writer, attribute(writer, name, form), address);
}

/* Every unit's base address is 0. */
static void put_v4_range(byte_vec *out, struct span span, uint64_t *base)
{
	if (*base > span.start || random_below(2)) {
		*base = span.start - random_below(16);
		put_fixed(out, UINT64_MAX, 8);
		put_fixed(out, *base, 8);
	}
	put_fixed(out, span.start - *base, 8);
	put_fixed(out, span.end - *base, 8);
}

static void put_v5_range(struct writer *writer, byte_vec *out, struct span span)
{
	bool is_indexed = writer->dialect.is_indexed;
	uint64_t base = span.start - random_below(200);

	switch (random_below(3)) {
	case 0:
		put_fixed(out, is_indexed ? DW_RLE_startx_endx : DW_RLE_start_end, 1);
		put_address(writer, out, span.start);
		put_address(writer, out, span.end);
		break;
	case 1:
		put_fixed(out, is_indexed ? DW_RLE_startx_length : DW_RLE_start_length, 1);
		put_address(writer, out, span.start);
		bytes_put_varint(out, span.end - span.start);
		break;
	default:
		put_fixed(out, is_indexed ? DW_RLE_base_addressx : DW_RLE_base_address, 1);
		put_address(writer, out, base);
		put_fixed(out, DW_RLE_offset_pair, 1);
		bytes_put_varint(out, span.start - base);
		bytes_put_varint(out, span.end - base);
	}
}

static void put_range_list(struct writer *writer, const struct span spans[2])
{
	bool is_v5 = writer->dialect.version == 5;
	byte_vec *out = &writer->sections[is_v5 ? RNGLISTS : RANGES];
	uint64_t base = 0, relative = out->count - writer->rnglists_base;
	size_t size = writer->dialect.offset_size;

	if (writer->dialect.is_indexed) {
		require(writer->list_count < INDEXED_LISTS_MAX_COUNT);
		memcpy(out->items + writer->rnglists_base + writer->list_count * size, &relative,
		       size);
		bytes_put_varint(attribute(writer, DW_AT_ranges, DW_FORM_rnglistx),
				 writer->list_count++);
	} else {
		put_offset(writer, attribute(writer, DW_AT_ranges, DW_FORM_sec_offset), out->count);
	}
	for (int i = 0; i < 2; i++)
		if (is_v5)
			put_v5_range(writer, out, spans[i]);
		else
			put_v4_range(out, spans[i], &base);
	vec_extend(out, out->count + (is_v5 ? 1 : 16));
}

static void put_spans(struct writer *writer, const struct span spans[2])
{
	if (spans[1].end) {
		put_range_list(writer, spans);
		return;
	}
	put_address_attribute(writer, DW_AT_low_pc, spans[0].start);
	if (random_below(2))
		put_address_attribute(writer, DW_AT_high_pc, spans[0].end);
	else
		put_number(writer, DW_AT_high_pc, spans[0].end - spans[0].start);
}

static void put_names(struct writer *writer, const struct model_function *function)
{
	put_text(writer, DW_AT_name, function->name);
	if (*function->symbol)
		put_text(writer, DW_AT_linkage_name, function->symbol);
}

/* What an inlined call refers to. As for a C++ method, its names may be in a declaration. */
static size_t put_abstract_function(struct writer *writer, const struct model_function *function)
{
	size_t declaration = 0;

	if (random_below(2)) {
		begin_entry(writer, DW_TAG_class_type, true);
		declaration = begin_entry(writer, DW_TAG_subprogram, false);
		attribute(writer, DW_AT_declaration, DW_FORM_flag_present);
		put_names(writer, function);
		end_children(writer);
	}
	size_t offset = begin_entry(writer, DW_TAG_subprogram, false);

	put_number(writer, DW_AT_inline, DW_INL_inlined);
	if (declaration)
		put_reference(writer, DW_AT_specification, declaration);
	else
		put_names(writer, function);
	return offset;
}

/* Writes those with that caller, some of them inside a block with a variable. */
static void put_functions(struct writer *writer, const struct model_unit *unit, int caller,
			  const size_t *origins)
{
	bool is_inlined = caller != MODEL_NO_CALLER;

	for (int i = caller + 1; i < (int)unit->functions.count; i++) {
		const struct model_function *function = &unit->functions.items[i];
		bool is_nested = !random_below(3);

		if (function->caller != caller)
			continue;
		if (is_nested) {
			begin_entry(writer, is_inlined ? DW_TAG_lexical_block : DW_TAG_namespace,
				    true);
			begin_entry(writer, DW_TAG_variable, false);
			bytes_put(attribute(writer, DW_AT_location, DW_FORM_exprloc),
				  (uint8_t[]){ 2, DW_OP_lit0, DW_OP_stack_value }, 3);
		}
		begin_entry(writer, is_inlined ? DW_TAG_inlined_subroutine : DW_TAG_subprogram,
			    true);
		put_spans(writer, function->spans);
		if (is_inlined) {
			put_reference(writer, DW_AT_abstract_origin, origins[i]);
			put_number(writer, DW_AT_call_file, function->call_file);
			put_number(writer, DW_AT_call_line, function->call_line);
		} else {
			put_names(writer, function);
		}
		put_functions(writer, unit, i, origins);
		for (int left = 1 + is_nested; left--;)
			end_children(writer);
	}
}

static void put_entries(struct writer *writer, const struct model_unit *unit)
{
	AUTO_FREE size_t *origins = xcalloc(unit->functions.count, sizeof(*origins));

	begin_entry(writer, DW_TAG_compile_unit, true);
	/* As in clang's output, this can be an index into a table whose base comes later. */
	put_text(writer, DW_AT_comp_dir, model_folders[0]);
	put_fixed(attribute(writer, DW_AT_low_pc, DW_FORM_addr), 0, 8);
	put_spans(writer, unit->regions);
	put_offset(writer, attribute(writer, DW_AT_stmt_list, DW_FORM_sec_offset),
		   writer->sections[LINE].count);
	if (writer->dialect.is_indexed) {
		put_offset(writer, attribute(writer, DW_AT_str_offsets_base, DW_FORM_sec_offset),
			   writer->str_offsets_base);
		put_offset(writer, attribute(writer, DW_AT_addr_base, DW_FORM_sec_offset),
			   writer->addr_base);
		put_offset(writer, attribute(writer, DW_AT_rnglists_base, DW_FORM_sec_offset),
			   writer->rnglists_base);
	}
	begin_entry(writer, DW_TAG_subprogram, false);
	put_text(writer, DW_AT_name, "dropped_by_the_linker");
	put_spans(writer, (struct span[2]){ { 0, MODEL_END } });
	for (size_t i = 0; i < unit->functions.count; i++)
		if (unit->functions.items[i].caller != MODEL_NO_CALLER)
			origins[i] = put_abstract_function(writer, &unit->functions.items[i]);
	put_functions(writer, unit, MODEL_NO_CALLER, origins);
	end_children(writer);
	put_fixed(&writer->sections[ABBREV], 0, 3);
}

static void put_aranges(struct writer *writer, const struct model_unit *unit)
{
	byte_vec *out = &writer->sections[ARANGES];
	size_t table = begin_table(writer, out, 2);

	put_offset(writer, out, writer->unit_offset);
	put_fixed(out, 8, 2);
	vec_extend(out, (out->count + 15) / 16 * 16);
	for (int region = 0; region < 2; region++) {
		put_fixed(out, unit->regions[region].start, 8);
		put_fixed(out, unit->regions[region].end - unit->regions[region].start, 8);
	}
	vec_extend(out, out->count + 16);
	end_table(writer, out, table);
}

static void put_unit(struct writer *writer, const struct model_unit *unit)
{
	byte_vec *sections = writer->sections, *info = &sections[INFO];
	size_t list_slots = writer->dialect.is_indexed ? INDEXED_LISTS_MAX_COUNT : 0;
	size_t strings = begin_table(writer, &sections[STR_OFFSETS], 5),
	       addresses = begin_table(writer, &sections[ADDR], 5),
	       lists = begin_table(writer, &sections[RNGLISTS], 5);

	put_fixed(&sections[STR_OFFSETS], 0, 2);
	put_fixed(&sections[ADDR], 8, 2);
	put_fixed(&sections[RNGLISTS], 8, 2);
	put_fixed(&sections[RNGLISTS], list_slots, 4);
	writer->str_offsets_base = sections[STR_OFFSETS].count;
	writer->addr_base = sections[ADDR].count;
	writer->rnglists_base = sections[RNGLISTS].count;
	vec_extend(&sections[RNGLISTS],
		   writer->rnglists_base + list_slots * writer->dialect.offset_size);
	writer->unit_offset = info->count;
	writer->abbrev_count = writer->list_count = 0;
	size_t entries = begin_table(writer, info, writer->dialect.version);

	if (writer->dialect.version == 5)
		bytes_put(info, (uint8_t[]){ DW_UT_compile, 8 }, 2);
	put_offset(writer, info, sections[ABBREV].count);
	if (writer->dialect.version < 5)
		put_fixed(info, 8, 1);
	put_entries(writer, unit);
	put_line_table(writer, unit);
	/* gcc lists its units there, and clang does not. */
	if (random_below(2))
		put_aranges(writer, unit);
	end_table(writer, info, entries);
	end_table(writer, &sections[STR_OFFSETS], strings);
	end_table(writer, &sections[ADDR], addresses);
	end_table(writer, &sections[RNGLISTS], lists);
}

byte_vec write_elf_with_dwarf(const struct model *model, struct dialect dialect,
			      size_t *sections_bytes)
{
	static const char *const names[SECTIONS] = {
		".debug_info",	   ".debug_abbrev",   ".debug_str",  ".debug_str_offsets",
		".debug_line",	   ".debug_line_str", ".debug_addr", ".debug_ranges",
		".debug_rnglists", ".debug_aranges",
	};
	struct writer writer = { .dialect = dialect };
	CLEANUP(byte_vec_free) byte_vec strings = { 0 };
	Elf64_Shdr headers[SECTIONS + 2] = { 0 };
	byte_vec file = { 0 };

	for (int i = 0; i < MODEL_UNIT_COUNT; i++)
		put_unit(&writer, &model->units[i]);
	vec_extend(&file, sizeof(Elf64_Ehdr));
	put_string(&strings, "");
	for (int i = 0; i < SECTIONS; i++) {
		headers[1 + i] = (Elf64_Shdr){ put_string(&strings, names[i]), SHT_PROGBITS,
					       .sh_offset = file.count,
					       .sh_size = writer.sections[i].count };
		bytes_put(&file, writer.sections[i].items, writer.sections[i].count);
		vec_free(&writer.sections[i]);
	}
	*sections_bytes = file.count - sizeof(Elf64_Ehdr);
	headers[1 + SECTIONS] =
		(Elf64_Shdr){ 0, SHT_STRTAB, .sh_offset = file.count, .sh_size = strings.count };
	bytes_put(&file, strings.items, strings.count);
	vec_extend(&file, (file.count + 7) / 8 * 8);
	Elf64_Ehdr header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
					   ELFDATA2LSB, EV_CURRENT },
			      .e_type = ET_EXEC,
			      .e_machine = arch.elf_machine,
			      .e_version = EV_CURRENT,
			      .e_shoff = file.count,
			      .e_ehsize = sizeof(Elf64_Ehdr),
			      .e_shentsize = sizeof(Elf64_Shdr),
			      .e_shnum = ARRAY_SIZE(headers),
			      .e_shstrndx = 1 + SECTIONS };

	memcpy(file.items, &header, sizeof(header));
	bytes_put(&file, headers, sizeof(headers));
	return file;
}
