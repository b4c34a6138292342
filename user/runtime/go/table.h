/*
 * The tables that Go's runtime keeps for its own tracebacks, which stripping leaves: functions,
 * frame sizes, lines and inlined calls. It knows those of Go 1.18 and later. For one thread's use.
 */
#pragma once

#include "elf/object.h"
#include "elf/source.h"

struct go_table;

/* The object must outlive it. NULL if it has none. */
struct go_table *go_table_open(const struct object *object);
void go_table_close(struct go_table *table);
DEFINE_CLEANUP(struct go_table *, go_table_close)

enum go_function_flag {
	GO_TOP_FRAME = 1,
	GO_WRITES_SP = 2, /* so its frame size may not hold */
	GO_ASSEMBLY = 4,
};

/* The table owns its strings. */
struct go_function {
	const char *name;
	uint64_t elf_vaddr;
	uint8_t flags;

	uint32_t frame_sizes, files, lines, first_file; /* offsets into the table's parts */
	uint32_t inlined_indexes, inlined_calls;
};

size_t go_table_count(const struct go_table *table);
bool go_table_function(struct go_table *table, size_t index, struct go_function *function);
bool go_table_find(struct go_table *table, uint64_t elf_vaddr, struct go_function *function);

/* Without the padding that follows it. */
uint32_t go_function_size(struct go_table *table, const struct go_function *function);
/* How far the stack pointer lies below the return address; negative if that is not known. */
int32_t go_function_frame_bytes(struct go_table *table, const struct go_function *function,
				uint64_t elf_vaddr);
/* NULL if it is not known. */
const char *go_function_file(struct go_table *table, const struct go_function *function,
			     uint64_t elf_vaddr);

/* Appends what is known, which may be nothing. */
void go_table_frames_at(struct go_table *table, uint64_t elf_vaddr, source_frame_vec *frames);
