/* Names for reading, under which all pieces and tiers of one function are one row. */
#pragma once

#include "runtime/jit.h"

/* The length of a symbol without a compiler's suffixes, such as .isra.0 or .cold. */
size_t symbol_stem_length(const char *symbol);

/* Demangled, and without such suffixes and long template arguments. The caller frees it. */
char *tidy_symbol(const char *symbol);

/* NULL unless that language's functions are better known by their names in DWARF than by their
 * symbols. The caller frees it. */
char *tidy_source_name(const char *name, unsigned int dwarf_language);

struct jit_label tidy_jit_label(const char *label);
