/*
 * A sync.Mutex does not record who holds it, but the holder's code shows that it holds one. A call
 * is in a critical section if control can reach it from a call of Lock in the same function,
 * without passing a call of Unlock. A deferred Unlock runs only as the function returns.
 */
#pragma once

#include "runtime/go/table.h"

/*
 * Whether the instruction that covers elf_vaddr lies in a critical section. If so, references gets
 * the data that its function refers to, among which is the mutex if that is a global.
 */
bool go_is_in_critical_section(struct go_table *table, const struct object *object,
			       uint64_t elf_vaddr, u64_vec *references);
