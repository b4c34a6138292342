/* The distinct paths of a flame graph. A path is a row's name and keys, and then its frames. */
#pragma once

#include "report/compare.h"

#define PATH_CUT_LABEL "[incomplete]"

struct path_weight {
	double of[SIDE_COUNT]; /* a single report is the new side */
};

struct paths {
	struct interner labels; /* printable */
	u32_vec frames; /* by label: the first frame that has it, or INTERN_NONE */
	struct interner paths; /* of labels, outermost first; the heaviest rows' come first */
	VEC(struct path_weight) weights;
};

struct path_options {
	const struct comparison *comparison; /* if the report is its joint one */
	bool shows_plumbing, weighs_counts;
};

void paths_build(struct paths *paths, const struct report *report, struct path_options options);
void paths_free(struct paths *paths);

static inline const uint32_t *path_labels(const struct paths *paths, uint32_t path)
{
	return intern_bytes(&paths->paths, path);
}

static inline size_t path_depth(const struct paths *paths, uint32_t path)
{
	return intern_size(&paths->paths, path) / sizeof(uint32_t);
}
