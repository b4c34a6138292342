#include "runtime/stacks.h"

#include <fnmatch.h>

#include "elf/symbols.h"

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
