/* One exported symbol, through the dynamic linker's hash table. It costs a few small reads. */
#pragma once

#include "elf/object.h"

/* Its ELF address; 0 if the file does not define it. size may be NULL. */
uint64_t object_exported(const struct object *object, const char *name, uint64_t *size);
