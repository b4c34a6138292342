/*
 * Finds the variables of Go's runtime in a file, stripped or not.
 *
 * Stripping removes the names of variables, but Go's own tables still name every function. So we
 * decode a function that is known to use the variable, and try each address of data that its
 * instructions refer to. For example, runtime.allgadd refers to runtime.allgs, and also to a lock
 * and to the write barrier's flag; the caller tells them apart by what they hold.
 */
#pragma once

#include "runtime/go/table.h"

/*
 * Appends the ELF addresses of the data that a function reads, writes or takes the address of,
 * each once and in the order of its instructions. Returns -ENOENT if the file has no such function,
 * which is also the case if every call of it was inlined.
 */
int go_function_references(struct go_table *table, const struct object *object,
			   const char *function, u64_vec *elf_vaddrs);

/* Whether the variable that is sought lies at elf_vaddr. references are all of the function's. */
typedef bool (*go_global_test)(void *context, uint64_t elf_vaddr, const u64_vec *references);

/*
 * Returns the first address that one of the functions refers to and that passes the test, or 0.
 * NULL ends the list of functions.
 */
uint64_t go_find_global(struct go_table *table, const struct object *object,
			const char *const *functions, go_global_test test, void *context);
