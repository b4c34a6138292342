/* Whether a function survives the trampoline: the kernel's return probe, which replaces the
 * function's return address while it runs. */
#pragma once

#include "uprobe/body.h"

/* NULL if the code shows that it is safe; otherwise the reason that it does not. */
const char *safety_hazard(struct code_reader *reader, uint64_t elf_vaddr);

/* Whether the stack and the return address are there as a call leaves them. */
bool safety_is_called(struct code_reader *reader, uint64_t elf_vaddr);
