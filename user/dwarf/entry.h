/* Debugging information entries, and the few of their attributes that name code. */
#pragma once

#include "dwarf/file.h"

enum field {
	FIELD_NAME,
	FIELD_LINKAGE_NAME,
	FIELD_ORIGIN, /* the entry that it is an instance or the definition of */
	FIELD_LOW_PC,
	FIELD_HIGH_PC,
	FIELD_RANGES,
	FIELD_CALL_FILE,
	FIELD_CALL_LINE,
	FIELD_INLINE,
	/* Those of a unit's root. */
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
	uint32_t form; /* 0 if it is absent */
	union {
		uint64_t number;
		const char *text; /* of DW_FORM_string */
	};
};

struct entry {
	uint64_t offset;
	uint32_t tag;
	/* In a walk: how many entries it lies in, and how many of these the one before lay in or
	 * was. */
	int depth, shared_depth;
	struct value values[FIELD_COUNT];
};

void abbrev_tables_free(struct dwarf_file *file);

struct value value_read(struct cursor *cursor, uint32_t form, const struct encoding *encoding);
/* NULL if it is no string, or an empty one. */
const char *value_string(struct unit *unit, const struct value *value);
uint64_t value_address(struct unit *unit, const struct value *value);
bool value_is_address(const struct value *value);

bool entry_read_at(struct unit *unit, uint64_t offset, struct entry *entry);
/* Replaces an entry, and perhaps its unit, by its origin. False if it has none. */
bool entry_follow_origin(struct unit **unit, struct entry *entry);

/* Goes through an entry and all below it. */
struct entry_walk {
	struct unit *unit;
	uint64_t offset;
	struct cursor cursor;
	int depth;
};

/* No entry is sought beyond end. */
struct entry_walk entry_walk_from(struct unit *unit, uint64_t offset, uint64_t end);
/* The next that is a function or, if asked, an inlined call. */
bool entry_walk_next(struct entry_walk *walk, bool wants_calls, struct entry *entry);
