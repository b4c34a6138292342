/* Unwind rules from Go's tables, and the functions in which its runtime changes stacks. */
#pragma once

#include "runtime/go/table.h"
#include "unwind/site.h"

/* False if the tables do not cover the address. */
bool go_describe_site(struct go_table *table, uint64_t elf_vaddr, struct site *site);
