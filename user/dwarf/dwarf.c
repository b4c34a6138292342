#include "dwarf/dwarf.h"

#include "dwarf/functions.h"
#include "dwarf/lines.h"
#include "dwarf/ranges.h"
#include "dwarf/split.h"
#include "elf/debug_file.h"

/* How much of each section may stay in memory from one lookup to the next. */
#define KEPT_MAX_BYTES (32 * MIB)
#define ORIGINS_MAX_DEPTH 8

struct dwarf {
	struct dwarf_file *file, *shared;
	struct split_files splits;
	bool lacks_shared;
	/*
	 * The address ranges of units, each with its unit's offset as the owner. `listed` come from
	 * .debug_aranges, and `unlisted` from the units that it leaves out.
	 */
	range_vec listed, unlisted;
	u64_vec listed_units; /* sorted */
	bool read_unlisted;
	u64_vec offsets;
};

static void read_listed_units(struct dwarf *dwarf)
{
	struct cursor all = pages_read(&dwarf->file->sections[SECTION_ARANGES], 0, UINT64_MAX);

	while (cursor_left(&all)) {
		struct encoding encoding;
		struct cursor set = cursor_split(&all, dwarf_read_length(&all, &encoding));

		if (!cursor_skip(&set, 2))
			break;
		uint64_t unit = cursor_unsigned(&set, encoding.offset_size);
		size_t size = cursor_u8(&set);

		if (size != 8 || cursor_u8(&set))
			continue;
		/* pads the header to 16 bytes */
		cursor_skip(&set, encoding.offset_size == 4 ? 4 : 8);
		vec_push(&dwarf->listed_units, unit);
		while (cursor_left(&set)) {
			uint64_t start = cursor_u64(&set);

			ranges_add(&dwarf->listed, start, start + cursor_u64(&set), unit);
		}
	}
	pages_free(&dwarf->file->sections[SECTION_ARANGES]);
	ranges_sort(&dwarf->listed);
	vec_sort(&dwarf->listed_units, compare_u64);
}

struct dwarf *dwarf_open(const struct object *program, struct object *debug, struct object *shared)
{
	char shared_id[2 * BUILD_ID_MAX_BYTES + 1] = "";

	if (!object_has_dwarf(debug) || !debug->is_64_bit)
		return NULL;
	struct dwarf *dwarf = xcalloc(1, sizeof(*dwarf));
	CLEANUP(object_unref_at)
	struct object *found = shared ? object_ref(shared) : debug_file_shared(debug, shared_id);

	dwarf->file = dwarf_file_new(debug, DWARF_MAIN);
	dwarf->shared = dwarf->file->shared = found ? dwarf_file_new(found, DWARF_SHARED) : NULL;
	dwarf->lacks_shared = !found && *shared_id;
	dwarf->splits.program = program;
	read_listed_units(dwarf);
	return dwarf;
}

void dwarf_close(struct dwarf *dwarf)
{
	if (!dwarf)
		return;
	split_files_free(&dwarf->splits);
	dwarf_file_free(dwarf->file);
	dwarf_file_free(dwarf->shared);
	vec_free(&dwarf->listed);
	vec_free(&dwarf->unlisted);
	vec_free(&dwarf->listed_units);
	vec_free(&dwarf->offsets);
	free(dwarf);
}

bool dwarf_lacks_parts(const struct dwarf *dwarf)
{
	return dwarf->lacks_shared || dwarf->splits.missing_count;
}

static void trim(struct dwarf_file *file)
{
	for (int i = 0; file && i < SECTION_COUNT; i++)
		pages_trim(&file->sections[i], KEPT_MAX_BYTES);
}

/* Returns the first unit if unit is NULL, and NULL after the last. */
static struct unit *next_unit(struct dwarf_file *file, const struct unit *unit)
{
	trim(file);
	return file ? dwarf_file_unit_at(file, unit ? unit->end : 0) : NULL;
}

/* clang writes no .debug_aranges, and a program may mix its units with gcc's. */
static void read_unlisted_units(struct dwarf *dwarf)
{
	const u64_vec *listed = &dwarf->listed_units;
	struct dwarf_file *file = dwarf->file;
	struct entry root;

	dwarf->read_unlisted = true;
	dwarf_file_scan(file);
	vec_each(&file->units, slot) {
		if (listed->count && bsearch(&slot->offset, listed->items, listed->count,
					     sizeof(uint64_t), compare_u64))
			continue;
		struct unit *unit = dwarf_file_unit_at(file, slot->offset);

		if (unit && entry_read_at(unit, unit->root_offset, &root))
			ranges_add_entry(&dwarf->unlisted, unit, &root, unit->offset);
		trim(file);
	}
	ranges_sort(&dwarf->unlisted);
}

static struct unit *find_unit(struct dwarf *dwarf, uint64_t elf_vaddr)
{
	const struct range *range = ranges_find(&dwarf->listed, elf_vaddr);

	if (!range && !dwarf->read_unlisted)
		read_unlisted_units(dwarf);
	range = range ?: ranges_find(&dwarf->unlisted, elf_vaddr);
	return range ? dwarf_file_unit_at(dwarf->file, range->owner) : NULL;
}

/* Either name can be in the entry, in its abstract origin, or in that one's declaration. */
static void read_names(struct unit *unit, struct entry entry, const char **symbol,
		       const char **name)
{
	*symbol = *name = NULL;
	for (int depth = 0; depth < ORIGINS_MAX_DEPTH; depth++) {
		*name = *name ?: value_string(unit, &entry.values[FIELD_NAME]);
		*symbol = *symbol ?: value_string(unit, &entry.values[FIELD_LINKAGE_NAME]);
		if ((*symbol && *name) || !entry_follow_origin(&unit, &entry))
			return;
	}
}

void dwarf_frames_at(struct dwarf *dwarf, uint64_t elf_vaddr, source_frame_vec *frames)
{
	trim(dwarf->file);
	trim(dwarf->shared);
	trim(dwarf->splits.package);
	struct unit *skeleton = find_unit(dwarf, elf_vaddr);
	struct source_frame frame = { 0 };
	uint32_t file_number;
	struct entry entry;

	if (!skeleton)
		return;
	struct unit *unit = split_unit_of(&dwarf->splits, skeleton);

	if (lines_find(skeleton, elf_vaddr, &file_number, &frame.line))
		frame.file = lines_file(skeleton, file_number);
	dwarf->offsets.count = 0;
	functions_at(unit, elf_vaddr, &dwarf->offsets);
	if (!dwarf->offsets.count && frame.file)
		vec_push(frames, frame);
	vec_each(&dwarf->offsets, offset) {
		const struct value *call_file = &entry.values[FIELD_CALL_FILE];
		const char *name;

		if (!entry_read_at(unit, *offset, &entry))
			return;
		read_names(unit, entry, &frame.symbol, &name);
		frame.symbol = frame.symbol ?: name;
		frame.name = name;
		frame.dwarf_language = unit->language;
		vec_push(frames, frame);
		frame.file = call_file->form ? lines_file(skeleton, call_file->number) : NULL;
		frame.line = entry.values[FIELD_CALL_LINE].number;
	}
}

static bool unit_has_inlined(struct unit *unit, const char *wanted)
{
	struct entry_walk walk = entry_walk_from(unit, unit->root_offset, unit->end);
	const char *scope_end = strrchr(wanted, ':');
	struct entry entry;

	while (entry_walk_next(&walk, false, &entry)) {
		const char *symbol, *name;

		if (!entry.values[FIELD_INLINE].form)
			continue;
		read_names(unit, entry, &symbol, &name);
		if (name && streq(name, scope_end ? scope_end + 1 : wanted))
			return true;
	}
	return false;
}

bool dwarf_has_inlined(struct dwarf *dwarf, const char *name)
{
	struct dwarf_file *files[] = { dwarf->file, dwarf->shared };

	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		for (struct unit *unit = NULL; (unit = next_unit(files[i], unit));)
			if (unit_has_inlined(split_unit_of(&dwarf->splits, unit), name))
				return true;
	return false;
}
