/* CPython's tables from instructions to lines, which changed in 3.10 and again in 3.11. */
#pragma once

#include "runtime/stacks.h"

/* position is in code units for 3.10, and otherwise in bytes; it is negative before the first
 * instruction. Returns 0 where there is no line. */
uint32_t python_line_at(unsigned int minor, const struct script_code *code, int32_t position);
