/* A made-up program for testing the DWARF reader, which knows the true frames at each address. */
#pragma once

#include "base/vec.h"

#define MODEL_UNIT_COUNT 3
#define MODEL_FILE_COUNT 4
#define MODEL_START 0x1000
/* Each unit has a hot and a cold region of this size, and there are gaps between the regions. */
#define MODEL_REGION_BYTES 0x400
#define MODEL_END (MODEL_START + 4 * MODEL_UNIT_COUNT * MODEL_REGION_BYTES)
#define MODEL_NO_CALLER (-1)

struct span {
	uint64_t start, end;
};

/* A function, or a call that was inlined. Files are numbered from 1. */
struct model_function {
	struct span spans[2]; /* the second may be empty */
	int caller; /* an index in the unit's functions */
	uint32_t call_file, call_line;
	char name[16], symbol[24]; /* symbol is "" for a function with C linkage */
};

struct model_row {
	uint64_t address;
	uint32_t file, line;
};

struct model_unit {
	struct span regions[2];
	VEC(struct model_function) functions; /* each is followed by the calls inlined into it */
	VEC(struct model_row) rows[2]; /* by region, in order of address */
};

struct model {
	struct model_unit units[MODEL_UNIT_COUNT];
};

/* The source files of every unit: as the line table has them, and the path that they stand for. */
extern const struct model_file {
	const char *name;
	unsigned int folder; /* an index in model_folders */
	const char *path;
} model_files[MODEL_FILE_COUNT];
/* The first is the folder of compilation. */
extern const char *const model_folders[3];

struct model model_random(void);
void model_free(struct model *model);

/* Prints the frames at an address, innermost first, as "SYMBOL PATH:LINE;" each. */
void model_print_frames(const struct model *model, uint64_t address, FILE *out);
