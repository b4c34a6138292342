#include "runtime/go/probes.h"

/* g.stack.hi, the top of a goroutine's stack. */
#define G_STACK_TOP_AT 8

/* ABIInternal, of Go 1.17 and later. One register always points at the current goroutine. */
static const struct calling_convention internal_abi = {
#ifdef __x86_64__
	.argument_registers = { REG_AX, REG_BX, REG_CX, REG_DI, REG_SI, REG_8, REG_9, REG_10,
				REG_11 },
	.register_count = 9,
	.stack_arguments_at = ARCH_CALL_PUSH_BYTES,
	.task_register = REG_14,
#else
#error "Add this processor's registers, from src/cmd/compile/abi-internal.md in Go's source"
#endif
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
