/* Compiles the glob of --comm into a table-driven automaton that BPF programs can run. */
#pragma once

#include "base/base.h"
#include "settings.h"

/*
 * An atom is a part of a glob that matches one byte, such as `a`, `?` or `[0-9]`. Both functions
 * look at the first atom of pattern.
 */
size_t glob_atom_length(const char *pattern);
bool glob_atom_matches(const char *pattern, int byte);

/*
 * The kernel keeps 15 bytes of a name, so a longer pattern is cut to match. Returns -EINVAL if that
 * is not possible, because a `*` comes before the cut.
 */
int comm_glob_compile(const char *pattern, struct comm_glob *glob);
