/*
 * A line table is a bytecode program that produces rows of address, file and line. To keep all rows
 * would take more memory than the rest of tracer. So we keep a checkpoint of the program's state
 * every few rows, and a lookup runs the program on from the nearest one.
 */
#include "dwarf/lines.h"

#include <dwarf.h>

#include "dwarf/ranges.h"

#define ROWS_PER_CHECKPOINT 32
#define NAMES_MAX_COUNT (1 << 20)
#define FORMATS_MAX_COUNT 16

struct row {
	uint64_t address;
	uint32_t file, line;
};

/* A row, and the part of the program that leads from it to the next checkpoint. */
struct checkpoint {
	struct row row;
	uint32_t start, end;
};

struct source_file {
	struct value name;
	uint64_t folder;
	char *path; /* once it is asked for */
};

typedef VEC(struct source_file) source_file_vec;

struct line_table {
	struct encoding encoding;
	uint8_t instruction_size, line_range, opcode_base;
	int8_t line_base;
	uint8_t operand_counts[UINT8_MAX];
	source_file_vec folders, files;
	uint64_t program_offset;
	VEC(struct checkpoint) checkpoints;
	range_vec ranges; /* of the checkpoints */
};

static void source_files_free(source_file_vec *files)
{
	vec_each(files, file) {
		if (file->name.form == DW_FORM_string)
			free((char *)file->name.text);
		free(file->path);
	}
	vec_free(files);
}

void line_table_free(struct line_table *table)
{
	if (!table)
		return;
	source_files_free(&table->folders);
	source_files_free(&table->files);
	vec_free(&table->checkpoints);
	vec_free(&table->ranges);
	free(table);
}

/* An inline name is copied, because the section's pages may be freed. */
static void add_file(source_file_vec *files, struct source_file file)
{
	if (file.name.form == DW_FORM_string)
		file.name.text = xstrdup(file.name.text);
	vec_push(files, file);
}

/* Before DWARF 5, numbers start at 1. */
static void read_old_names(struct cursor *header, bool are_files, source_file_vec *files)
{
	vec_extend(files, 1);
	while (files->count < NAMES_MAX_COUNT) {
		struct source_file file = { .name = { DW_FORM_string,
						      .text = cursor_string(header) } };

		if (!*file.name.text)
			return;
		if (are_files) {
			file.folder = cursor_uleb(header);
			cursor_uleb(header); /* its time and size */
			cursor_uleb(header);
		}
		add_file(files, file);
	}
}

static void read_names(struct cursor *header, const struct encoding *encoding,
		       source_file_vec *files)
{
	struct {
		uint64_t content, form;
	} formats[FORMATS_MAX_COUNT];
	size_t format_count = cursor_u8(header);

	if (format_count > FORMATS_MAX_COUNT) {
		cursor_fail(header);
		return;
	}
	for (size_t i = 0; i < format_count; i++) {
		formats[i].content = cursor_uleb(header);
		formats[i].form = cursor_uleb(header);
	}
	for (uint64_t left = cursor_uleb(header);
	     left-- && cursor_left(header) && files->count < NAMES_MAX_COUNT;) {
		struct source_file file = { 0 };

		for (size_t i = 0; i < format_count; i++) {
			struct value value = value_read(header, formats[i].form, encoding);

			if (formats[i].content == DW_LNCT_path)
				file.name = value;
			else if (formats[i].content == DW_LNCT_directory_index)
				file.folder = value.number;
		}
		add_file(files, file);
	}
}

static bool read_header(struct line_table *table, struct cursor *whole)
{
	struct encoding *encoding = &table->encoding;

	encoding->version = cursor_unsigned(whole, 2);
	if (encoding->version >= 5)
		cursor_skip(whole, 2); /* the sizes of an address and of a segment selector */
	struct cursor header = cursor_split(whole, cursor_unsigned(whole, encoding->offset_size));

	table->instruction_size = cursor_u8(&header);
	cursor_skip(&header, encoding->version >= 4 ? 2 : 1); /* VLIW's bundles, and is_stmt */
	table->line_base = (int8_t)cursor_u8(&header);
	table->line_range = cursor_u8(&header);
	table->opcode_base = cursor_u8(&header);
	if (!table->line_range || !table->opcode_base)
		return false;
	cursor_copy(&header, table->operand_counts + 1, table->opcode_base - 1);
	if (encoding->version >= 5) {
		read_names(&header, encoding, &table->folders);
		read_names(&header, encoding, &table->files);
	} else {
		read_old_names(&header, false, &table->folders);
		read_old_names(&header, true, &table->files);
	}
	return !header.failed;
}

enum step {
	STEP_ROW,
	STEP_END_OF_SEQUENCE,
	STEP_END,
};

/* Runs an extended opcode. Returns whether it ends the sequence. */
static bool run_extended(struct cursor *program, struct row *row)
{
	struct cursor operands = cursor_split(program, cursor_uleb(program));
	uint8_t op = cursor_u8(&operands);

	if (op == DW_LNE_set_address)
		row->address = cursor_unsigned(&operands, MIN(cursor_left(&operands), 8));
	return op == DW_LNE_end_sequence;
}

static enum step next_row(const struct line_table *table, struct cursor *program, struct row *row)
{
	while (cursor_left(program)) {
		uint8_t op = cursor_u8(program);

		if (op >= table->opcode_base) {
			op -= table->opcode_base;
			row->address += op / table->line_range * table->instruction_size;
			row->line += table->line_base + op % table->line_range;
			return STEP_ROW;
		}
		switch (op) {
		case 0:
			if (run_extended(program, row))
				return STEP_END_OF_SEQUENCE;
			break;
		case DW_LNS_copy:
			return STEP_ROW;
		case DW_LNS_advance_pc:
			row->address += cursor_uleb(program) * table->instruction_size;
			break;
		case DW_LNS_advance_line:
			row->line += cursor_sleb(program);
			break;
		case DW_LNS_set_file:
			row->file = cursor_uleb(program);
			break;
		case DW_LNS_const_add_pc:
			row->address += (UINT8_MAX - table->opcode_base) / table->line_range *
					table->instruction_size;
			break;
		case DW_LNS_fixed_advance_pc:
			row->address += cursor_unsigned(program, 2);
			break;
		default:
			for (int left = table->operand_counts[op]; left--;)
				cursor_uleb(program);
		}
	}
	return STEP_END;
}

static bool index_sequence(struct line_table *table, struct cursor *program)
{
	struct row row = { .file = 1, .line = 1 };
	enum step step = next_row(table, program, &row);
	bool is_dropped = is_dropped_address(row.address);

	while (step == STEP_ROW) {
		struct checkpoint checkpoint = { row, .start = cursor_offset(program) };
		size_t known = table->ranges.count;

		for (int i = 0; i < ROWS_PER_CHECKPOINT && step == STEP_ROW; i++)
			step = next_row(table, program, &row);
		checkpoint.end = cursor_offset(program);
		if (!is_dropped)
			ranges_add(&table->ranges, checkpoint.row.address, row.address,
				   table->checkpoints.count);
		if (table->ranges.count > known)
			vec_push(&table->checkpoints, checkpoint);
	}
	return step != STEP_END;
}

static struct line_table *table_of(struct unit *unit)
{
	struct pages *section = &unit->file->sections[SECTION_LINE];

	if (unit->lines)
		return unit->lines;
	struct line_table *table = unit->lines = xcalloc(1, sizeof(*table));

	if (!unit->has_lines)
		return table;
	struct cursor start = pages_read(section, unit->line_offset, 12);
	uint64_t length = dwarf_read_length(&start, &table->encoding);
	uint64_t offset = unit->line_offset + cursor_offset(&start);
	struct cursor whole = pages_read(section, offset, length);

	table->encoding.address_size = unit->encoding.address_size;
	if (!read_header(table, &whole))
		return table;
	table->program_offset = offset + cursor_offset(&whole);
	struct cursor program = cursor_split(&whole, cursor_left(&whole));

	while (index_sequence(table, &program))
		continue;
	ranges_sort(&table->ranges);
	return table;
}

/* Prefixes a relative path with folder, which may be NULL. It takes ownership of path. */
static char *put_in_folder(const char *folder, char *path)
{
	if (!folder || *path == '/')
		return path;
	AUTO_FREE char *inner = path;

	return xasprintf("%s%s%s", folder, has_suffix(folder, "/") ? "" : "/",
			 after_prefix(inner, "./") ?: inner);
}

const char *lines_file(struct unit *unit, uint64_t number)
{
	struct line_table *table = table_of(unit);

	if (number >= table->files.count)
		return NULL;
	struct source_file *file = &table->files.items[number];
	const char *name = file->path ? NULL : value_string(unit, &file->name);

	if (name) {
		const char *folder =
			file->folder < table->folders.count ?
				value_string(unit, &table->folders.items[file->folder].name) :
				NULL;

		file->path = put_in_folder(folder, xstrdup(name));
		/* In DWARF 5, the first folder is the unit's own. */
		if (file->folder || !folder)
			file->path = put_in_folder(unit->folder, file->path);
	}
	return file->path;
}

bool lines_find(struct unit *unit, uint64_t elf_vaddr, uint32_t *file_number, uint32_t *line)
{
	struct line_table *table = table_of(unit);
	const struct range *range = ranges_find(&table->ranges, elf_vaddr);

	if (!range)
		return false;
	const struct checkpoint *checkpoint = &table->checkpoints.items[range->owner];
	struct cursor program = pages_read(&unit->file->sections[SECTION_LINE],
					   table->program_offset + checkpoint->start,
					   checkpoint->end - checkpoint->start);
	struct row row = checkpoint->row;

	do {
		*file_number = row.file;
		*line = row.line;
	} while (next_row(table, &program, &row) == STEP_ROW && row.address <= elf_vaddr);
	return true;
}
