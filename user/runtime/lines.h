/* Interpreters' tables from instructions to lines. Each gives 0 where there is no line. */
#pragma once

#include "runtime/runtime.h"

/* position is in code units for 3.10, and otherwise in bytes; negative before the first
 * instruction. */
uint32_t python_line_at(unsigned int minor, const struct script_code *code, int32_t position);

/* position is the word after the instruction that runs. */
uint32_t ruby_line_at(size_t entry_bytes, const struct script_code *code, uint32_t position);
