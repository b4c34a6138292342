/* The entries of an ELF note section or segment. */
#pragma once

#include "base/cursor.h"

struct note {
	uint32_t type;
	const char *owner;
	struct cursor data;
};

/* False at the end, or at damage. */
static inline bool note_next(struct cursor *notes, struct note *note)
{
	uint64_t owner_size = cursor_u32(notes), data_size = cursor_u32(notes);

	note->type = cursor_u32(notes);
	struct cursor owner = cursor_split(notes, (owner_size + 3) & ~3ULL);

	note->owner = cursor_string(&owner);
	note->data = cursor_split(notes, data_size);
	cursor_skip(notes, MIN(-data_size & 3, cursor_left(notes)));
	return !note->data.failed;
}
