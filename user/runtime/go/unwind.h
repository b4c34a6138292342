/* Unwind rules from Go's tables, and steps through the functions that change stacks. */
#pragma once

#include "runtime/stacks.h"
#include "unwind/step.h"

/* The state of a process that runs Go. It is about the stack that is being unwound. */
struct go_walk {
	uint64_t system_sp, goroutine_sp; /* where each stack goes on, once we change to it */
	int stack_changes;
};

/* The operations of the same names. */
bool go_describe_site(void *table, uint64_t elf_vaddr, struct site *site);
enum step_result go_unwind_frame(const struct runtime_stack *stack, struct unwinder *unwinder,
				 struct position *callee, struct position *caller);
