/* How the code of a runtime's compiler differs from C's, as far as function probes must know. */
#pragma once

#include "arch.h"
#include "runtime/runtime.h"

/* All of it holds for every function of a file in which the runtime was recognised. */
struct runtime_probes {
	/* Set if a replaced return address is sure to crash the program. It is a clause that says
	 * why. The kernel's return probe is then never used, even if the user asks for it. */
	const char *trampoline_hazard;
	/* A function first checks that its stack has room. If not, it calls the runtime, and then
	 * starts again from its first instruction. */
	bool restarts_after_stack_check;
	/* Every byte of every function is an instruction, even where no branch leads. */
	bool has_no_data_in_code;
	/* Dots belong to its names, and start no suffix such as .isra.0 or .cold. */
	bool has_dots_in_names;

	/* Its own way to pass arguments, or NULL; and which functions use that, and not C's. */
	const struct calling_convention *convention;
	bool (*uses_convention)(const char *function);
};

/* Never NULL: for a file of no runtime, all is zero. For any thread. */
const struct runtime_probes *runtime_probes_of(struct object *object);

/* The conventions are numbered: 0 is C's, and the runtimes' follow. NULL after the last. */
const struct calling_convention *runtime_convention(size_t number);
size_t runtime_convention_number(const struct runtime_probes *probes, const char *function);
