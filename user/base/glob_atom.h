/*
 * An atom is a part of a glob that matches one byte, such as `a`, `?` or `[0-9]`. Both functions
 * look at the first atom of pattern.
 */
#pragma once

#include "base/base.h"

size_t glob_atom_length(const char *pattern);
bool glob_atom_matches(const char *pattern, int byte);
