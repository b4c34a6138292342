#include "runtime/go/probes.h"

#include "runtime/go/settings.h"

/* ABIInternal, of Go 1.17 and later. One register always points at the current goroutine. */
static const struct calling_convention internal_abi = {
	.argument_registers = { GO_ARGUMENT_REGISTERS },
	.register_count = sizeof((uint8_t[]){ GO_ARGUMENT_REGISTERS }),
	/* The word below them is for a return address, even where a call pushes none. */
	.stack_arguments_at = sizeof(uint64_t),
	.task_register = GO_G_REGISTER,
	.has_task = true,
	.task_stack_top_at = G_STACK_TOP_AT,
};

/* The linker gives Go's assembly the suffix .abi0, and the C that cgo links in has no package. */
static bool uses_internal_abi(const char *function)
{
	return strchr(function, '.') && !has_suffix(function, ".abi0");
}

const struct runtime_probes go_probes = {
	.trampoline_hazard = "Go moves and scans its stacks",
	.restarts_after_stack_check = true,
	.has_no_data_in_code = true,
	.has_dots_in_names = true,
	.convention = &internal_abi,
	.uses_convention = uses_internal_abi,
};
