/* System calls, by the ids of syscall_id.h. */
#pragma once

#include "arch/architecture.h"

/* NULL if it is newer than our tables, or none. */
static inline const char *syscall_name(uint32_t id)
{
	return arch.syscall_name(id);
}

/* The arguments, from the registers of a thread that is inside the call. */
static inline void syscall_arguments(uint32_t id, const __u64 *registers,
				     uint64_t arguments[SYSCALL_ARGUMENT_COUNT])
{
	arch.syscall_arguments(id, registers, arguments);
}
