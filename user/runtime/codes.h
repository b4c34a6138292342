/* The functions of scripts that the kernel side has sent, by their keys. */
#pragma once

#include "base/cursor.h"
#include "base/intern.h"
#include "runtime/stacks.h"

struct code_table {
	struct interner keys;
	VEC(struct script_code) codes;
	size_t bytes;
};

/* Zeroed, it is empty. */
struct codes {
	struct code_table current, earlier;
};

void codes_free(struct codes *codes);

/* Characters of unit bytes each, or UTF-8 if that is 0, as UTF-8. The caller frees it. */
char *script_text(const byte_vec *bytes, uint32_t unit);

/* Reads a record of EVENT_SCRIPT_CODE, which came from that thread. */
void codes_add(struct codes *codes, const struct runtime_reader *reader, pid_t tid,
	       struct cursor *record);
/* NULL if its record was lost, or has been forgotten. */
const struct script_code *codes_find(const struct codes *codes, uint64_t key);

/*
 * If the table is full, forgets its older half and returns true. The kernel side must then send
 * every function again.
 */
bool codes_make_room(struct codes *codes);
