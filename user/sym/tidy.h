/* Names for reading, under which all pieces and tiers of one function are one row. */
#pragma once

#include "base/base.h"

/* The length of a symbol without a compiler's suffixes, such as .isra.0 or .cold. */
size_t symbol_stem_length(const char *symbol);

/* Demangled, and without such suffixes and long template arguments. The caller frees it. */
char *tidy_symbol(const char *symbol);

/* For a name that debug information gives as people know it. */
char *tidy_source_name(const char *name);

/* What a runtime calls its code. */
struct jit_label {
	char *function;
	char *script; /* NULL unless the label says where the function is defined */
	uint32_t line;
};

struct jit_label tidy_jit_label(const char *label);

static inline void jit_label_free(struct jit_label *label)
{
	free(label->function);
	free(label->script);
}
