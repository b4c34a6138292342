/* CRuby's table from instructions to lines: insns_info, and its index, succ_index_table. */
#pragma once

#include "runtime/stacks.h"

/* position is the word after the instruction that runs. Returns 0 where there is no line. */
uint32_t ruby_line_at(size_t entry_bytes, const struct script_code *code, uint32_t position);
