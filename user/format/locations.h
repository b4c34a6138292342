/*
 * A report as pprof and OTLP both see it: samples whose stacks are lists of locations, each in a
 * mapping and with a line for every function that was inlined there. Entry 0 of each table is the
 * zero value, and holds nothing.
 */
#pragma once

#include "format/format.h"

/* These three are interned by their bytes. Strings are ids in the tables' own interner. */
struct mapping {
	uint32_t file, build_id;
};

struct function {
	uint32_t name, symbol, file;
};

struct location {
	uint64_t elf_vaddr; /* only of a frame without a name */
	uint32_t mapping;
	uint32_t frame_type; /* a string of the report, or 0 to go by the kind */
	uint64_t kind;
	struct location_line {
		uint32_t function, line;
	} lines[]; /* innermost first */
};

struct location_tables {
	const struct report *report;
	bool keeps_plumbing;
	struct interner strings, mappings, functions, locations;
	/* From a run of inlined frames and the frame that holds them, to its location. */
	struct interner runs;
	u32_vec location_of_run, location_of_frame;
};

/* The first mapping is the program's, if the report has one. */
void location_tables_init(struct location_tables *tables, const struct report *report,
			  const struct output_style *style);
void location_tables_free(struct location_tables *tables);

uint32_t location_tables_string(struct location_tables *tables, const char *text);
/* Sets stack to a row's locations, innermost first. A row without frames gets one that names it. */
void location_tables_stack(struct location_tables *tables, uint32_t row, u32_vec *stack);

static inline size_t location_line_count(const struct location_tables *tables, uint32_t location)
{
	return (intern_size(&tables->locations, location) - sizeof(struct location)) /
	       sizeof(struct location_line);
}
