/* Debugging information entries (DIEs). We keep only the attributes that locate and name code. */
#pragma once

#include "dwarf/file.h"

enum field {
	FIELD_NAME,
	FIELD_LINKAGE_NAME,
	FIELD_ORIGIN, /* DW_AT_abstract_origin or DW_AT_specification */
	FIELD_LOW_PC,
	FIELD_HIGH_PC,
	FIELD_RANGES,
	FIELD_CALL_FILE,
	FIELD_CALL_LINE,
	FIELD_INLINE,
	/* The rest appear only in the root entry of a unit. */
	FIELD_LINES,
	FIELD_LANGUAGE,
	FIELD_FOLDER,
	FIELD_SPLIT_NAME,
	FIELD_SPLIT_ID,
	FIELD_ADDR_BASE,
	FIELD_STR_OFFSETS_BASE,
	FIELD_RNGLISTS_BASE,
	FIELD_RANGES_BASE,
	FIELD_COUNT,
};

struct value {
	uint32_t form; /* a DW_FORM_*, or 0 if the attribute is absent */
	union {
		uint64_t number;
		const char *text; /* of DW_FORM_string */
	};
};

struct entry {
	uint64_t offset;
	uint32_t tag;
	/*
	 * Set by entry_walk_next(). depth is the number of entries that enclose this one.
	 * shared_depth is how many of those also enclosed, or were, the entry that the walk
	 * returned before.
	 */
	int depth, shared_depth;
	struct value values[FIELD_COUNT];
};

void abbrev_tables_free(struct dwarf_file *file);

struct value value_read(struct cursor *cursor, uint32_t form, const struct encoding *encoding);
/* Returns NULL if the value is not a string, or is empty. */
const char *value_string(struct unit *unit, const struct value *value);
uint64_t value_address(struct unit *unit, const struct value *value);
bool value_is_address(const struct value *value);

bool entry_read_at(struct unit *unit, uint64_t offset, struct entry *entry);
/* Replaces an entry by its origin, which may be in another unit. Returns false if it has none. */
bool entry_follow_origin(struct unit **unit, struct entry *entry);

/* An iterator over an entry and all of its descendants. */
struct entry_walk {
	struct unit *unit;
	uint64_t offset;
	struct cursor cursor;
	int depth;
};

/* The walk reads nothing beyond the offset `end`. */
struct entry_walk entry_walk_from(struct unit *unit, uint64_t offset, uint64_t end);
/* Finds the next function or, with wants_calls, the next function or inlined call. */
bool entry_walk_next(struct entry_walk *walk, bool wants_calls, struct entry *entry);
