/* A file's symbols, with those that were stripped from it and can be found elsewhere. */
#pragma once

#include "elf/symbols.h"

/*
 * Adds those of its debug file, which debuginfod may have to send, and of a runtime's tables. So it
 * is not for the collector's thread. The object owns the result.
 */
const struct symbols *object_all_symbols(struct object *object);

/* Whether a function of that name was inlined, as far as its debug information tells. */
bool object_has_inlined(struct object *object, const char *name);
