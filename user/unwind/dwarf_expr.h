/* The DWARF stack machine, as far as unwind rules use it. */
#pragma once

#include "base/cursor.h"
#include "unwind/rule.h"

struct dwarf_context {
	const struct registers *registers;
	const struct stack_memory *memory;
	const uint64_t *cfa; /* pushed first; NULL for the expression that computes it */
};

/* -EFAULT for a read outside the copied stack, -EINVAL for anything else that is wrong. */
int dwarf_evaluate(struct cursor code, const struct dwarf_context *context, uint64_t *result);
