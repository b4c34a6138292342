/* The sections of one file's DWARF, and the units in them. Private to this folder. */
#pragma once

#include "base/hash.h"
#include "elf/pages.h"

enum dwarf_section {
	SECTION_INFO,
	SECTION_ABBREV,
	SECTION_STR,
	SECTION_STR_OFFSETS,
	SECTION_LINE,
	SECTION_LINE_STR,
	SECTION_ADDR,
	SECTION_RANGES,
	SECTION_RNGLISTS,
	SECTION_ARANGES,
	SECTION_COUNT,
};

/* The version and the field sizes that a unit or a line table was written with. */
struct encoding {
	uint8_t version, offset_size, address_size;
};

struct unit {
	struct dwarf_file *file;
	uint64_t offset, root_offset, end; /* in .debug_info */
	struct encoding encoding;
	uint64_t abbrev_offset;
	struct abbrev_table *abbrevs;

	/* From its root entry. */
	uint64_t base_address, addr_base, str_offsets_base, rnglists_base, ranges_base;
	uint64_t line_offset, split_id;
	uint16_t language;
	bool has_lines;
	char *folder, *split_name;

	/*
	 * With -gsplit-dwarf, the program keeps a skeleton unit with the line table and the
	 * addresses. The entries are in a split unit, in a .dwo or .dwp file.
	 */
	struct unit *skeleton, *split;
	bool sought_split;
	struct function_index *functions;
	struct line_table *lines;
};

struct unit_slot {
	uint64_t offset;
	struct unit *unit; /* NULL until it is needed */
};

struct dwarf_file {
	struct object *object;
	bool owns_object;
	struct dwarf_file *shared; /* dwz's supplementary file; not owned */
	struct pages sections[SECTION_COUNT];
	VEC(struct unit_slot) units; /* the units that start before scanned_end */
	uint64_t scanned_end;
	struct abbrev_table *abbrev_tables;
};

enum dwarf_role {
	DWARF_MAIN, /* holds no reference to its object, which may be its owner */
	DWARF_SHARED,
	DWARF_SPLIT, /* the names of its sections end in .dwo */
};

struct dwarf_file *dwarf_file_new(struct object *object, enum dwarf_role role);
void dwarf_file_free(struct dwarf_file *file);

/* Reads the headers of all units, so that `units` is complete. */
void dwarf_file_scan(struct dwarf_file *file);
/* The unit that holds an offset of .debug_info, or NULL. The file owns it. */
struct unit *dwarf_file_unit_at(struct dwarf_file *file, uint64_t offset);

/* Where a split unit's parts lie in a package; all zero in a .dwo file. */
struct contribution {
	uint64_t info, abbrev, str_offsets, rnglists;
};

/* Opens the split unit with those parts. Returns NULL if it is missing or was opened before. */
struct unit *dwarf_file_split_unit(struct dwarf_file *file, const struct contribution *parts,
				   struct unit *skeleton);

/* Reads the length that starts a unit or table, and sets the size of its offsets. */
uint64_t dwarf_read_length(struct cursor *cursor, struct encoding *encoding);
