/* The kernel's function names. */
#pragma once

#include "base/base.h"

struct kallsyms;

/* Reads text in the format of /proc/kallsyms. file may be NULL, for an empty table. */
struct kallsyms *kallsyms_read(FILE *file);
void kallsyms_free(struct kallsyms *kallsyms);

/* NULL if no function covers the address. *module is "kernel" or a module's name. */
const char *kallsyms_find(const struct kallsyms *kallsyms, uint64_t address, const char **module);
/* True if the kernel hides its addresses from us. */
bool kallsyms_is_empty(const struct kallsyms *kallsyms);
