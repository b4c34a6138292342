#include "runtime/stacks.h"

#include <fnmatch.h>

#include "elf/symbols.h"
#include "unwind/site.h"

#define FUNCTION_MAX_BYTES MIB

const struct runtime_stacks *runtime_stack_operations(const struct runtime_stack *stack)
{
	static const struct runtime_stacks none;

	return stack->process->is_attached ? stack->process->runtime->stacks ?: &none : &none;
}

bool runtime_owns_code(const struct runtime_file *file, const struct unwound_frame *frame)
{
	if (!runtime_file_holds(file, frame))
		return false;
	if (file->is_alone)
		return true;
	const struct symbol *symbol = symbols_find(object_symbols(file->object), frame->elf_vaddr);
	const char *glob = file->runtime->symbol_glob;

	return glob && (!symbol || fnmatch(glob, symbol->name, FNM_EXTMATCH) == 0);
}

void runtime_find_function_parts(const struct runtime_file *file, uint64_t start, u64_vec *parts)
{
	const struct symbols *symbols = object_symbols(file->object);
	const struct symbol *function = symbols_find(symbols, start);
	CLEANUP(blob_free) struct blob blob = { 0 };
	struct insn insn;

	vec_push(parts, start);
	if (!function ||
	    object_read_vaddr(file->object, start, MIN(function->size, FUNCTION_MAX_BYTES), &blob))
		return;
	struct code code = { blob.bytes, blob.size, start };

	for (uint64_t at = start; insn_decode(&code, at, &insn) == 0; at += insn.length) {
		/* A jump can be a tail call; a branch is not. */
		if (insn.flow != FLOW_BRANCH || insn.target_vaddr - start < function->size)
			continue;
		struct site site;

		site_describe(file->object, insn.target_vaddr, &site);
		u64_vec_add(parts, site.function_vaddr);
	}
}
