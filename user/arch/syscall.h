/* System calls, by the ids of syscall_id.h. */
#pragma once

#include <linux/types.h>

#include "base/base.h"
#include "syscall_id.h"

/* NULL if it is newer than our tables, or none. */
const char *syscall_name(uint32_t id);

/* The arguments, from the registers of a thread that is inside the call. */
void syscall_arguments(uint32_t id, const __u64 *registers,
		       uint64_t arguments[SYSCALL_ARGUMENT_COUNT]);
