/* A file's symbols, with those that were stripped from it and can be found elsewhere. */
#pragma once

#include "elf/symbols.h"

/*
 * The file's own symbols, with those of its debug file or of a runtime's tables. It may wait for
 * debuginfod, so the collector's thread must not call it. The object owns the result.
 */
const struct symbols *object_all_symbols(struct object *object);

/* Whether a function of that name was inlined, as far as its debug information tells. */
bool object_has_inlined(struct object *object, const char *name);
