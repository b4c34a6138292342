#include "dwarf/split.h"

#include "base/log.h"
#include "elf/debug_file.h"

/* DW_SECT_* values in a package's index. Before DWARF 5, 8 meant macros, and we do not use it. */
enum {
	COLUMN_INFO = 1,
	COLUMN_ABBREV = 3,
	COLUMN_STR_OFFSETS = 6,
	COLUMN_RNGLISTS = 8
};

void split_files_free(struct split_files *splits)
{
	vec_each(&splits->files, file)
		dwarf_file_free(*file);
	vec_free(&splits->files);
	dwarf_file_free(splits->package);
	blob_free(&splits->package_index);
}

static uint64_t read_at(struct cursor *cursor, uint64_t offset, size_t size)
{
	cursor_seek(cursor, offset);
	return cursor_unsigned(cursor, size);
}

static bool find_in_package(const struct blob *bytes, uint64_t id, struct contribution *parts)
{
	struct cursor index = cursor_over(bytes->bytes, bytes->size);
	uint64_t columns = read_at(&index, 4, 4), slots = read_at(&index, 12, 4), row = 0;
	uint64_t rows_at = 16 + 8 * slots, table_at = rows_at + 4 * slots;

	for (uint64_t tries = 0, hash = id; tries < slots && !index.failed && !row;
	     tries++, hash += id >> 32 | 1) {
		uint64_t slot = hash & (slots - 1);

		if (read_at(&index, 16 + 8 * slot, 8) == id)
			row = read_at(&index, rows_at + 4 * slot, 4);
		else if (!read_at(&index, rows_at + 4 * slot, 4))
			break;
	}
	for (uint64_t column = 0; row && column < columns && !index.failed; column++) {
		uint64_t kind = read_at(&index, table_at + 4 * column, 4);
		uint64_t offset = read_at(&index, table_at + 4 * (row * columns + column), 4);

		if (kind == COLUMN_INFO)
			parts->info = offset;
		else if (kind == COLUMN_ABBREV)
			parts->abbrev = offset;
		else if (kind == COLUMN_STR_OFFSETS)
			parts->str_offsets = offset;
		else if (kind == COLUMN_RNGLISTS)
			parts->rnglists = offset;
	}
	return row && !index.failed;
}

static bool is_package(struct object *candidate, void *context)
{
	struct split_files *splits = context;

	return object_read_section(candidate, object_section(candidate, ".debug_cu_index"),
				   &splits->package_index) == 0;
}

static struct unit *seek_in_package(struct split_files *splits, struct unit *skeleton)
{
	struct contribution parts = { 0 };

	if (!splits->sought_package) {
		AUTO_FREE char *name = xasprintf("%s.dwp", path_base(splits->program->path));
		CLEANUP(object_unref_at)
		struct object *package =
			debug_file_search(splits->program, name, is_package, splits);

		splits->sought_package = true;
		splits->package = package ? dwarf_file_new(package, DWARF_SPLIT) : NULL;
	}
	return splits->package &&
			       find_in_package(&splits->package_index, skeleton->split_id, &parts) ?
		       dwarf_file_split_unit(splits->package, &parts, skeleton) :
		       NULL;
}

/* Accepts a file in which some unit has the skeleton's id. Type units may come before it. */
static bool holds_unit(struct object *candidate, void *context)
{
	struct unit *skeleton = context, *unit;
	struct dwarf_file *file = dwarf_file_new(candidate, DWARF_SPLIT);

	for (struct contribution parts = { 0 };
	     (unit = dwarf_file_split_unit(file, &parts, skeleton)); parts.info = unit->end) {
		if (unit->split_id == skeleton->split_id) {
			skeleton->split = unit;
			return true;
		}
	}
	dwarf_file_free(file);
	return false;
}

static void seek_own_file(struct split_files *splits, struct unit *skeleton)
{
	AUTO_FREE char *path = *skeleton->split_name == '/' || !skeleton->folder ?
				       xstrdup(skeleton->split_name) :
				       xasprintf("%s/%s", skeleton->folder, skeleton->split_name);

	object_unref(debug_file_search(splits->program, path, holds_unit, skeleton));
	if (skeleton->split) {
		vec_push(&splits->files, skeleton->split->file);
	} else {
		log_debug("%s of %s is missing, or from another build", path,
			  splits->program->path);
		splits->missing_count++;
	}
}

struct unit *split_unit_of(struct split_files *splits, struct unit *unit)
{
	if (unit->split_name && !unit->sought_split) {
		unit->sought_split = true;
		unit->split = seek_in_package(splits, unit);
		if (!unit->split)
			seek_own_file(splits, unit);
	}
	return unit->split ?: unit;
}
