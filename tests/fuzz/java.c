/* The JVM's tables, code cache, scopes and frames, which are all read from a target's memory. */
#include "../unit/runtime/fake_jvm.h"
#include "fuzz.h"

/*
 * An input picks a version and some registers, and then damages a sound JVM and its stack: each
 * further four bytes are an offset and the two bytes to put there.
 */
FUZZ(hotspot)
{
	struct cursor input = cursor_over(bytes, size);
	CLEANUP(fake_jvm_free_at) struct fake_jvm *jvm = fake_jvm_new(cursor_u8(&input) & 1);
	uint64_t pc = FAKE_HEAP + cursor_unsigned(&input, 2);
	struct registers registers = fake_registers(pc, cursor_u8(&input), 0);

	registers.values[REG_FP] = fake_stack_address(cursor_u8(&input));
	registers.values[REG_13] = registers.values[REG_BX] = fake_stack_address(cursor_u8(&input));
	while (cursor_left(&input) >= 4) {
		size_t at = cursor_unsigned(&input, 2) & ~1UL;
		uint8_t *stack = (uint8_t *)jvm->stack;

		cursor_copy(&input,
			    at < sizeof(jvm->memory) ? jvm->memory + at :
						       stack + at % sizeof(jvm->stack),
			    2);
	}
	if (fake_jvm_attach(jvm))
		return false;
	AUTO_FREE char *stack = fake_unwind(jvm, registers, (struct code){ 0 }, now_ns());

	return has_suffix(stack, "native");
}
