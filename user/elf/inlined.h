/* What a file's debug information knows of functions that have no symbol. */
#pragma once

#include "elf/object.h"

/* Whether a function of that name, with or without its scope, was inlined. It reads all of the
 * DWARF. */
bool object_has_inlined(const struct object *object, const char *name);
