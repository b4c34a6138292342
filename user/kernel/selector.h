/* Which of the target's processes one job covers: those that match a pattern of each field given.
 */
#pragma once

#include "base/vec.h"
#include "select.h"

/* A zeroed one covers all. */
struct selector {
	VEC(struct path_glob) globs;
};

/* NULL if all is well; otherwise what is wrong with the pattern, and the remedy. */
const char *selector_add(struct selector *selector, enum select_field field, const char *pattern);
void selector_free(struct selector *selector);
