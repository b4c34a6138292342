/* Compiles --comm for the kernel side. */
#pragma once

#include "base/base.h"
#include "settings.h"

/* An atom is the part of a glob that matches one byte. Both take the one that pattern starts with.
 */
size_t glob_atom_length(const char *pattern);
bool glob_atom_matches(const char *pattern, int byte);

/* A name that the kernel would cut is cut here too. -EINVAL if no name could match. */
int comm_glob_compile(const char *pattern, struct comm_glob *glob);
