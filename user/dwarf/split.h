/* Finds the split unit of a skeleton: in the program's .dwp package, or in its own .dwo file. */
#pragma once

#include "dwarf/file.h"

/* The split files that were found so far. To begin, set `program` and zero the rest. */
struct split_files {
	const struct object *program;
	bool sought_package;
	struct dwarf_file *package;
	struct blob package_index;
	VEC(struct dwarf_file *) files;
	size_t missing_count;
};

void split_files_free(struct split_files *splits);

/* The unit that holds a unit's entries: its split unit if it has one, otherwise itself. */
struct unit *split_unit_of(struct split_files *splits, struct unit *unit);
