#include "arch/x86_64/operations.h"

#include "arch/x86_64/syscall_names.inc"

#define LOOK_UP(table, number) ((number) < ARRAY_SIZE(table) ? (table)[number] : NULL)

const char *x86_syscall_name(uint32_t id)
{
	uint32_t number = id & SYSCALL_NUMBER_MASK;

	if (id & SYSCALL_IS_32_BIT)
		return LOOK_UP(names_32, number);
	return LOOK_UP(names_64, number)   ?:
		       id & SYSCALL_IS_X32 ? LOOK_UP(names_only_x32, number) :
					     NULL;
}

void x86_syscall_arguments(uint32_t id, const __u64 *registers,
			   uint64_t arguments[SYSCALL_ARGUMENT_COUNT])
{
	bool is_32_bit = id & SYSCALL_IS_32_BIT;

	for (unsigned int i = 0; i < SYSCALL_ARGUMENT_COUNT; i++) {
		uint64_t value = registers[x86_syscall_register(is_32_bit, i)];

		arguments[i] = is_32_bit ? (uint32_t)value : value;
	}
}
